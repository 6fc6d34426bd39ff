// A tile iterator: how a block's threads read one operand from global memory, tile after tile.
//
// A and B differ only in name: each has the dimension k, which the product sums over, and a *side*
// that it shares with C (m for A, n for B). What matters is which of them runs along the rows in
// memory. K_IN_ROWS holds for an ordinary A and for a transposed B.
//
// Neighbouring threads read neighbouring vectors of a row, so their loads coalesce. One pass of the
// block covers several rows, and a few passes cover the tile:
//
//     pass 0    thread 0   thread 1   thread 2   thread 3
//               thread 4   thread 5   thread 6   thread 7
//     pass 1    thread 0   thread 1   ...
//
// With WHOLE_VECTORS, every row starts at a multiple of WIDTH values, and is filled up with zeros
// to the next one. Then no vector is misaligned or half outside the matrix. Without, a thread puts
// its vector together value by value. That pays where align_rows.cu's copy would cost more. Better
// still is a WIDTH that does divide the rows, even one of 4 bytes, which cp.async can move.
#pragma once

#include "common/vector.cuh"

template <typename T, int WIDTH, int TILE_SIDE, int DEPTH, bool K_IN_ROWS, int BLOCK_THREADS,
          bool WHOLE_VECTORS>
struct Reader {
    static constexpr int ROWS = K_IN_ROWS ? TILE_SIDE : DEPTH;
    static constexpr int COLUMNS = K_IN_ROWS ? DEPTH : TILE_SIDE;

    // A pass is as wide as the largest power of two that divides the tile: 128 of 128, or 32 of 96.
    // It is narrower if the block has too few threads for that.
    static constexpr int WIDEST = COLUMNS & -COLUMNS, PER_PASS = BLOCK_THREADS * WIDTH;
    static constexpr int PASS_COLUMNS = WIDEST < PER_PASS ? WIDEST : PER_PASS;
    static constexpr int PASS_ROWS = PER_PASS / PASS_COLUMNS;
    static constexpr int PASSES_DOWN = ROWS / PASS_ROWS;
    static constexpr int PASSES = PASSES_DOWN * (COLUMNS / PASS_COLUMNS);
    static_assert(ROWS % PASS_ROWS == 0, "the threads must share a tile evenly");

    const T* first;  // this thread's first vector of the current tile
    int64_t row_stride;
    int rows_left, columns_left;  // from that vector to the matrix's edges

    // Starts at `start` along the side, and covers k from `first_k` up to `end_k`.
    __device__ Reader(const T* matrix, int64_t row_stride, int start, int side, int first_k,
                      int end_k)
        : row_stride(row_stride) {
        const int first_row = row(0) + (K_IN_ROWS ? start : first_k);
        const int first_column = column(0) + (K_IN_ROWS ? first_k : start);
        first = matrix + first_row * row_stride + first_column;
        rows_left = (K_IN_ROWS ? side : end_k) - first_row;
        columns_left = (K_IN_ROWS ? end_k : side) - first_column;
    }

    // How far a pass lies from the first one. Once a loop is unrolled, these are constants.
    __device__ static int down(int pass) {
        return pass % PASSES_DOWN * PASS_ROWS;
    }

    __device__ static int across(int pass) {
        return pass / PASSES_DOWN * PASS_COLUMNS;
    }

    // Where in the tile this thread's vector is.
    __device__ static unsigned row(int pass) {
        return threadIdx.x / (PASS_COLUMNS / WIDTH) + down(pass);
    }

    __device__ static unsigned column(int pass) {
        return threadIdx.x % (PASS_COLUMNS / WIDTH) * WIDTH + across(pass);
    }

    __device__ bool inside(int pass) const {
        return down(pass) < rows_left && across(pass) < columns_left;
    }

    __device__ const T* address(int pass) const {
        return first + down(pass) * row_stride + across(pass);
    }

    // Beyond the matrix a tile holds zeros, which add nothing to a sum. To move 16-bit values
    // without looking at them, ask for a uint4: the compiler takes a Pack apart value by value.
    template <typename Bytes = Pack<T, WIDTH>>
    __device__ Bytes load(int pass) const {
        if constexpr (WHOLE_VECTORS) {
            return inside(pass) ? *reinterpret_cast<const Bytes*>(address(pass)) : Bytes{};
        } else {
            const int count = down(pass) < rows_left ? columns_left - across(pass) : 0;
            Pack<T, WIDTH> vector;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) vector.values[i] = i < count ? address(pass)[i] : T{};
            return *reinterpret_cast<const Bytes*>(&vector);
        }
    }

    __device__ void next_tile() {
        if (K_IN_ROWS) {
            first += DEPTH;
            columns_left -= DEPTH;
        } else {
            first += DEPTH * row_stride;
            rows_left -= DEPTH;
        }
    }
};
