// The product of narrow_output.cu. A layer to 3 channels wastes most of a tensor core, whose
// operands come in eights. But 3 channels times a filter's 9 columns are 27, which nearly fills 32.
// So the filter's columns move in among the out channels, which leaves a filter one column wide,
// from 32 values to 32.
//
//     acc[row][column][n] = sum over tap and k of pixels[row + tap][column][k] * weights[tap][n][k]
//
// A block owns TILE_ROWS x TILE_COLUMNS pixels, and a warp owns WARP_ROWS x 16 of those. Shared
// memory holds the tile's input with its halo of rows, so a pixel is fetched once for all its taps.
#pragma once

#include "common/mma.cuh"
#include "common/reduce.cuh"
#include "common/vector.cuh"
#include "conv/padding.cuh"
#include "conv/problem.cuh"

// The operator defines these for each launch.
#ifndef ELEMENT
#define ELEMENT __half  // or __nv_bfloat16, from sm_80 on
#define FILTER_HEIGHT 9
#define TILE_ROWS 12
#define TILE_COLUMNS 32
#define WARP_ROWS 4
#define MIN_BLOCKS 1
#endif

using Element = ELEMENT;
using Chunk = Pack<Element>;  // 16 bytes
constexpr int CHUNK_VALUES = 8;

constexpr int DEPTH = 32;  // the length of k, and of n
constexpr int LINE_CHUNKS = DEPTH / CHUNK_VALUES;
constexpr int INPUT_ROWS = TILE_ROWS + FILTER_HEIGHT - 1;
constexpr int COLUMN_WARPS = TILE_COLUMNS / 16;
constexpr int WARPS = TILE_ROWS / WARP_ROWS * COLUMN_WARPS;
constexpr int THREADS = WARPS * WARP_SIZE;

// Shared memory is a list of lines of DEPTH values: first the pixels', then the weights'.
constexpr int PIXEL_LINES = INPUT_ROWS * TILE_COLUMNS;
constexpr int WEIGHT_LINES = FILTER_HEIGHT * DEPTH;

// Where a chunk lies. Two lines span the 32 banks, so each pair of lines orders its chunks in its
// own way, and the eight lines of an ldmatrix have no conflicts.
__device__ __forceinline__ int swizzled(int line, int chunk) {
    return line * LINE_CHUNKS + (chunk ^ (line >> 1 & 3));
}

// Where this thread's warp starts within the tile.
__device__ __forceinline__ int warp_row() {
    return threadIdx.x / WARP_SIZE / COLUMN_WARPS * WARP_ROWS;
}

__device__ __forceinline__ int warp_column() {
    return threadIdx.x / WARP_SIZE % COLUMN_WARPS * 16;
}

// The output's tile that this block owns, where neighbouring tiles start `step` columns apart.
struct Tile {
    int top, left;
    int image;

    __device__ __forceinline__ Tile(const Problem& problem, int step) {
        const int across = (problem.out_width + step - 1) / step;
        const int count =
            across * ((problem.out_pixels / problem.out_width + TILE_ROWS - 1) / TILE_ROWS);
        const int number = blockIdx.x % count;
        image = blockIdx.x / count;
        top = number / across * TILE_ROWS;
        left = number % across * step;
    }
};

// A thread's share: for each of its warp's rows, four C fragments (common/mma.cuh) of 16 columns
// by 8 values of n.
using Accumulators = float[WARP_ROWS][DEPTH / 8][4];

// A row of pixels serves up to WARP_ROWS rows of accumulators, each with another tap, so it is
// loaded into registers once and stays there while the taps go by.
__device__ __forceinline__ void multiply(const Chunk* lines, Accumulators& acc) {
    const int lane = threadIdx.x % WARP_SIZE;
    const int pixel_line = warp_row() * TILE_COLUMNS + warp_column() + lane % 16;
    const int weight_line = PIXEL_LINES + lane / 16 * 8 + lane % 8;
#pragma unroll 1
    for (int chunk = 0; chunk < LINE_CHUNKS; chunk += 2) {  // an mma takes two chunks of k
        const Chunk* my_pixels = lines + swizzled(pixel_line, chunk + lane / 16);
        const Chunk* my_weights = lines + swizzled(weight_line, chunk + lane / 8 % 2);
        unsigned pixels[WARP_ROWS + FILTER_HEIGHT - 1][4];
#pragma unroll
        for (int row = 0; row < WARP_ROWS - 1; ++row) {
            ldmatrix_x4(pixels[row], my_pixels + row * TILE_COLUMNS * LINE_CHUNKS);
        }
#pragma unroll
        for (int tap = 0; tap < FILTER_HEIGHT; ++tap) {
            const int newest = tap + WARP_ROWS - 1;
            unsigned weights[2][4];  // two B fragments in each
            ldmatrix_x4(weights[0], my_weights + tap * DEPTH * LINE_CHUNKS);
            ldmatrix_x4(weights[1], my_weights + (tap * DEPTH + 16) * LINE_CHUNKS);
            ldmatrix_x4(pixels[newest], my_pixels + newest * TILE_COLUMNS * LINE_CHUNKS);
#pragma unroll
            for (int row = 0; row < WARP_ROWS; ++row) {
#pragma unroll
                for (int j = 0; j < DEPTH / 8; ++j) {
                    const unsigned* b = weights[j / 2] + j % 2 * 2;
                    mma_m16n8k16<Element>(acc[row][j], pixels[row + tap], b[0], b[1]);
                }
            }
        }
    }
}
