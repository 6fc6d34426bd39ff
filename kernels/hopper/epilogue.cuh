// The epilogue of a warp's 16 rows of a result: registers -> shared memory -> TMA.
#pragma once

#include "hopper/wgmma.cuh"

// ldmatrix backwards: lanes 8m to 8m + 7 say where the rows of matrix m go.
__device__ __forceinline__ void stmatrix_x4(void* row, const unsigned (&r)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(row)),
                 "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3])
                 : "memory");
}

// The same, but each 8 x 8 matrix is stored transposed.
__device__ __forceinline__ void stmatrix_x4_trans(void* row, const unsigned (&r)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(row)),
                 "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3])
                 : "memory");
}

// Rounds 64 columns of a warp's `d` to T, from column 64 * part on, and stores them swizzled.
template <typename T, int COUNT>
__device__ __forceinline__ void fill_panel(Panel<16>& panel, const float (&d)[COUNT], int part) {
    const int lane = threadIdx.x % 32, row = lane % 16;
#pragma unroll
    for (int step = 0; step < 4; ++step) {
        unsigned fragment[4];
        pack_fragment<T>(fragment, d, 4 * part + step);
        stmatrix_x4(&panel.packs[row][(2 * step + lane / 16) ^ (row % 8)], fragment);
    }
}

// Calls visit(row, column, pair) for this lane's pairs of neighbours in `d`, from column FIRST on.
template <int FIRST, int COUNT, typename Visit>
__device__ __forceinline__ void visit_pairs(const float (&d)[COUNT], Visit visit) {
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int i = FIRST / 2; i < COUNT; i += 2) {
        visit(lane / 4 + i % 4 * 4, i / 4 * 8 + lane % 4 * 2, float2{d[i], d[i + 1]});
    }
}

// For rows that do not start at multiples of 16 bytes, which TMA cannot write: a warp's lanes do.
template <typename T>
__device__ __forceinline__ void copy_panel(const Panel<16>& panel, T* to, int64_t stride, int rows,
                                           int columns) {
    const unsigned lane = threadIdx.x % 32;
    const int left = columns - lane;
    T* target = to + lane;
#pragma unroll 1
    for (int top = 0; top < min(rows, 16); top += 8) {
        T values[8][2];  // all are read before any is stored, so that their waits overlap
#pragma unroll
        for (int i = 0; i < 2 * 8; ++i) {
            const int row = i / 2, half = i % 2;
            const uint4& vector = panel.packs[top + row][(4 * half + lane / 8) ^ row];
            values[row][half] = reinterpret_cast<const T*>(&vector)[lane % 8];
        }
#pragma unroll
        for (int row = 0; row < 8; ++row, target += stride) {
            if (top + row < rows && left > 0) target[0] = values[row][0];
            if (top + row < rows && left > 32) target[32] = values[row][1];
        }
    }
}

// Each warp has its own, so no warp waits for another. With two panels, it fills one while
// TMA empties the other.
template <int PANELS>
struct Epilogue {
    Panel<16> panels[PANELS];

    // Starts writing `d` at `at`. The map's box is 16 rows of 64 columns.
    template <typename T, int COUNT>
    __device__ void store_by_tma(const float (&d)[COUNT], const TensorMap& map, Corner at) {
        constexpr int PARTS = 2 * COUNT / PANEL_COLUMNS;
        static_assert(PARTS % PANELS == 0, "each call must start at the panel used longest ago");
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int part = 0; part < PARTS; ++part, at.column += PANEL_COLUMNS) {
            Panel<16>& panel = panels[part % PANELS];
            if (lane == 0) wait_for_stores<PANELS - 1>();
            __syncwarp();  // the panel's last contents have left
            fill_panel<T>(panel, d, part);
            publish_shared_stores();
            __syncwarp();  // every lane's part is in the panel
            if (lane == 0) start_store(panel, map, at);
        }
    }

    // `rows` and `columns` say how much of the result lies below and to the right of `to`.
    template <typename T, int COUNT>
    __device__ void store_by_threads(const float (&d)[COUNT], T* to, int64_t stride, int rows,
                                     int columns) {
#pragma unroll
        for (int part = 0; part < 2 * COUNT / PANEL_COLUMNS; ++part) {
            __syncwarp();  // the panel's last contents have left
            fill_panel<T>(panels[0], d, part);
            __syncwarp();  // every lane's part is in the panel
            const int first = PANEL_COLUMNS * part;
            copy_panel(panels[0], to + first, stride, rows, columns - first);
        }
    }

    // A block's shared memory must outlive the copies that read it.
    __device__ void store_tail() {
        if (threadIdx.x % 32 == 0) wait_for_stores<0>();
    }
};

// For a warpgroup whose `d` is the transpose of the result. Each warp then has 16 columns of every
// row, so the four fill their panels together. A warp calls store(panel, top) for each of its own,
// which holds the 16 rows from `top` on. Barriers 0 and 1 are taken, so `group` picks a later one.
template <typename T, int PANELS, int COUNT, typename Store>
__device__ __forceinline__ void store_transposed(const float (&d)[COUNT], Epilogue<PANELS>* four,
                                                 int group, Store store) {
    constexpr int STEPS = COUNT / 8;
    const int warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
    const int row = lane / 16 * 8 + lane % 8, vector = 2 * warp + lane / 8 % 2;
    const auto sync = [&] { asm volatile("bar.sync %0, 128;" ::"r"(2 + group) : "memory"); };
#pragma unroll
    for (int first = 0; first < STEPS; first += 4 * PANELS) {
        if (lane == 0) wait_for_stores<0>();
        sync();  // the panels' last contents have left
#pragma unroll
        for (int i = 0; i < 4 * PANELS && first + i < STEPS; ++i) {
            unsigned fragment[4];
            pack_fragment<T>(fragment, d, first + i);
            stmatrix_x4_trans(&four[i % 4].panels[i / 4].packs[row][vector ^ row % 8], fragment);
        }
        publish_shared_stores();
        sync();  // every warp's part is in the panels
#pragma unroll 1
        for (int i = warp; i < min(4 * PANELS, STEPS - first); i += 4) {
            store(four[warp].panels[i / 4], 16 * (first + i));
        }
    }
}
