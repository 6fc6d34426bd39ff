// What both matmul kernels are asked to do, and which part of it falls to each block.
//
// C[m, n] = A[m, k] * B[k, n], for each matrix of a batch. A block computes one TILE_M x TILE_N
// tile of one C, and loops over k in steps of TILE_K.
#pragma once

// Where an operand's matrices lie, in elements. Neighbours in a row are next to each other.
struct Strides {
    int64_t outer;  // the batch has two dimensions, and a broadcast one has stride 0
    int64_t inner;
    int64_t row;  // a row as stored: for a transposed operand, a column of the matrix
};

struct Problem {
    Strides a, b;     // C is contiguous
    int inner_count;  // the size of the batch's inner dimension
    int m, n, k;
};

__device__ __forceinline__ int ceil_div(int total, int part) {
    return (total + part - 1) / part;
}

// How far into an operand one of its matrices starts. It may be more than 32 bits can count.
__device__ __forceinline__ int64_t matrix_offset(Strides strides, int matrix, int inner_count) {
    return matrix / inner_count * strides.outer + matrix % inner_count * strides.inner;
}

struct Place {
    int matrix;
    int row, column;  // the tile's first element in C
};

// Blocks start roughly in order. Taken row by row, the tiles in progress would form a thin strip of
// C that needs all of B. Taken column by column within a band of rows, they form a squarer patch,
// which needs less of A and B together, so more of their reads hit the L2 cache. CUTLASS calls
// such an order a threadblock swizzle.
template <int ROWS, int COLUMNS>
__device__ __forceinline__ Place place_of_block(const Problem& problem) {
    constexpr int BAND = 8;
    const int tiles_down = ceil_div(problem.m, ROWS);
    const int tiles_across = ceil_div(problem.n, COLUMNS);
    const int matrix = blockIdx.x / (tiles_down * tiles_across);
    const int tile = blockIdx.x % (tiles_down * tiles_across);

    const int band_top = tile / (BAND * tiles_across) * BAND;
    const int band_height = min(BAND, tiles_down - band_top);  // the last band may be short
    const int in_band = tile - band_top * tiles_across;
    return {matrix, (band_top + in_band % band_height) * ROWS, in_band / band_height * COLUMNS};
}
