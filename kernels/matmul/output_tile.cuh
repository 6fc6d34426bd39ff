// The epilogue for a block's tile of 16-bit results: through shared memory, in 16-byte stores.
//
// After mma, a lane holds pairs of values from many rows. Stored from there, they would fill half
// of each sector that they touch. So the block first puts the tile together, then stores its rows.
//
// When n is not a multiple of 8, C's rows begin anywhere. A row of the tile is then a *head* of up
// to 7 values before the first 16-byte boundary, whole vectors, and a *tail* of up to 7 values.
// Shared memory keeps each row turned to the left by its head, which lines its vectors up with C's:
//
//     in C        h h h | v v v v v v v v | v v v v v v v v | t t t t t
//     in shared   v v v v v v v v | v v v v v v v v | t t t t t h h h
#pragma once

#include "common/vector.cuh"
#include "swizzled_tile.cuh"

template <typename T, int ROWS, int COLUMNS, int BLOCK_THREADS>
struct OutputTile {
    SwizzledTile<T, ROWS, COLUMNS>& tile;
    T* corner;          // where the tile's first value goes
    int n;              // C's row stride
    int rows, columns;  // from the corner to C's edges

    // Eight rows are a multiple of 16 bytes whatever n is, so rows eight apart have the same head.
    __device__ int head(unsigned row) const {
        const unsigned start = reinterpret_cast<uintptr_t>(corner) / sizeof(T) + row % 8 * n;
        return -start % VECTOR_SIZE;
    }

    __device__ T* at(unsigned row, int column) const {
        const int turned = column - head(row);
        return tile.at(row, turned < 0 ? turned + COLUMNS : turned);
    }

    // The whole block calls this, once the tile is complete.
    __device__ void store() const {
        const int width = min(columns, COLUMNS);
        constexpr int ROW_VECTORS = COLUMNS / VECTOR_SIZE;
#pragma unroll 4
        for (unsigned index = threadIdx.x; index < ROWS * ROW_VECTORS; index += BLOCK_THREADS) {
            const int row = index / ROW_VECTORS, turned = index % ROW_VECTORS * VECTOR_SIZE;
            const int column = turned + head(row);
            if (row < rows && column + VECTOR_SIZE <= width) {
                store_pack(corner + int64_t{row} * n + column,
                           load_pack<VECTOR_SIZE>(tile.at(row, turned)));
            }
        }
        if (n % VECTOR_SIZE == 0) return;

        // Sixteen threads to a row: eight for its head, and eight for its tail.
#pragma unroll 4
        for (unsigned index = threadIdx.x; index < ROWS * 2 * VECTOR_SIZE; index += BLOCK_THREADS) {
            const int row = index / (2 * VECTOR_SIZE);
            const bool in_head = index % (2 * VECTOR_SIZE) < VECTOR_SIZE;
            const int head_end = min(head(row), width);
            const int tail_start = width - (width - head_end) % VECTOR_SIZE;
            const int column = (in_head ? 0 : tail_start) + index % VECTOR_SIZE;
            if (row < rows && column < (in_head ? head_end : width)) {
                corner[int64_t{row} * n + column] = *at(row, column);
            }
        }
    }
};
