// How the matmul's producer brings one step's slice of A or B to shared memory.
//
// A and B differ only in name: each has the dimension k, and a *side* that it shares with C. A
// slice lies as it does in memory, and K_IS_ROW says that k picks its row, as in a row-major B.
#pragma once

#include "hopper/wgmma.cuh"
#include "matmul/problem.cuh"

template <int SIDE, bool K_IS_ROW>
struct Slice {
    static constexpr int ROWS = K_IS_ROW ? PANEL_COLUMNS : SIDE;
    static constexpr int PANELS = K_IS_ROW ? (SIDE + PANEL_COLUMNS - 1) / PANEL_COLUMNS : 1;
    Panel<ROWS> panels[PANELS];

    __device__ Descriptor<K_IS_ROW> from(int first, int k) const {
        return describe<K_IS_ROW>(panels, first, k);
    }

    // How many rows are loaded, counting on from panel to panel, if the matrix goes on for `left`
    // along the side. The others hold nothing of it.
    __device__ static int rows_loaded(int left) {
        const int inside = min(max(left, 0), SIDE);
        return K_IS_ROW ? ceil_div(inside, PANEL_COLUMNS) * ROWS : inside;
    }

    __device__ void clear_beyond(int left, int thread, int threads) {
        uint4* vectors = reinterpret_cast<uint4*>(panels);
        for (int i = 8 * rows_loaded(left) + thread; i < 8 * PANELS * ROWS; i += threads) {
            vectors[i] = {};
        }
    }
};

// The blocks of a cluster that need the same slices. Each loads a part of the rows, for all.
struct Sharing {
    unsigned blocks, part;
    uint16_t mask;  // a bit for each of their ranks
};

// TMA takes several times as long to fill a row with zeros as to load it. Along k the zeros are
// needed, but along the side they only feed results that nobody stores. So the last box down the
// side has a map of its own, which ends where the matrix does.
struct OperandMaps {
    const TensorMap& full;
    const TensorMap& edge;
};

// A matrix's outer and inner place in a tensor map, where a dimension that is broadcast has size 1.
__device__ __forceinline__ int2 in_batch(Strides strides, int matrix, int inner_count) {
    return {strides.outer ? matrix / inner_count : 0, strides.inner ? matrix % inner_count : 0};
}

template <int SIDE, bool K_IS_ROW>
struct SliceLoader {
    using Target = Slice<SIDE, K_IS_ROW>;
    static constexpr int ROW_BYTES = 2 * PANEL_COLUMNS;

    const TensorMap* map;
    Sharing sharing;
    Corner corner;  // of this block's first box, at k = 0
    int first_row;  // of that box, in the slice
    int boxes;      // that this block loads: those with anything of the matrix in them
    int bytes;      // that arrive from all the blocks together

    // The slices start at `first` along a side that is `side` long.
    __device__ SliceLoader(OperandMaps maps, int2 matrix, int first, int side, Sharing sharing)
        : map(&maps.full), sharing(sharing) {
        const int box_rows = Target::ROWS >> sharing.blocks / 2;  // divides by 1, 2 or 4
        const int rows = Target::rows_loaded(side - first);
        bytes = rows * ROW_BYTES;
        first_row = sharing.part * box_rows;
        if constexpr (K_IS_ROW) {
            corner = {matrix.x, matrix.y, first_row, first};
            boxes = rows / Target::ROWS;
        } else {
            corner = {matrix.x, matrix.y, first + first_row, 0};
            boxes = first_row < rows;
            if (rows < first_row + box_rows) map = &maps.edge;
        }
    }

    template <bool IN_CLUSTER>
    __device__ void start(Target& slice, int k, Barrier& landed) const {
        Corner at = corner;
        (K_IS_ROW ? at.row : at.column) += k;
#pragma unroll
        for (int box = 0; box < Target::PANELS; ++box, at.column += PANEL_COLUMNS) {
            if (box >= boxes) break;
            auto& to = reinterpret_cast<Panel<8>&>(slice.panels[box].packs[first_row]);
            if (!IN_CLUSTER || sharing.blocks == 1) {
                start_load(to, *map, at, landed);
            } else {
                start_multicast(to, *map, at, landed, sharing.mask);
            }
        }
    }
};
