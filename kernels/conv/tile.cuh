// A convolution as a matrix product, and who computes which part of it:
//
//     out[pixel][channel] = sum over k of patches[pixel][k] * weights[channel][k]
//
// k runs over the filter's rows, its columns and, fastest, the input channels. A block owns a tile
// of TILE_PIXELS x TILE_CHANNELS outputs of one image, a warp owns WARP_PIXELS x WARP_CHANNELS of
// those, and a thread keeps its share in registers, where the tensor core leaves it.
#pragma once

#include "common/reduce.cuh"
#include "common/vector.cuh"
#include "conv/problem.cuh"

// The operator defines these for each launch.
#ifndef ELEMENT
#define ELEMENT __half  // of the input, the weight, the residual and the output
#define TENSOR_CORES 1  // 0: ordinary multiply-adds in float
#endif
#ifndef TILE_PIXELS
#define AFFINE __half  // of gamma and beta
#define REFLECT 0      // 0: the padding is zeros
#define TILE_PIXELS 64
#define TILE_CHANNELS 64
#define WARP_PIXELS 32
#define WARP_CHANNELS 32
#define STAGES 3         // slices of k that shared memory holds at once
#define MIN_BLOCKS 1     // the compiler leaves registers for this many blocks on an SM
#define CHANNELS_LAST 1  // the output's layout; 0: each plane is contiguous
#define RUN 8            // neighbouring outputs that a thread stores with one instruction
#endif
#ifndef POINTWISE
#define POINTWISE 0      // 1: the main loop is that of pointwise.cuh
#define ROUND_PATCHES 0  // 1: to TF32, in the main loop, because no packing has done it
#define ROUND_WEIGHTS 0
#endif

using Element = ELEMENT;
using Affine = AFFINE;

// Operands move in chunks of 16 bytes: neighbouring channels of one pixel.
using Chunk = uint4;
constexpr int CHUNK_VALUES = sizeof(Chunk) / sizeof(Element);

constexpr int PIXEL_WARPS = TILE_PIXELS / WARP_PIXELS;
constexpr int CHANNEL_WARPS = TILE_CHANNELS / WARP_CHANNELS;
constexpr int THREADS = PIXEL_WARPS * CHANNEL_WARPS * WARP_SIZE;

// A warp's lanes form 8 rows of 4 (common/mma.cuh), so a thread holds this many of each.
constexpr int THREAD_PIXELS = WARP_PIXELS / 8;
constexpr int THREAD_CHANNELS = WARP_CHANNELS / 4;

__device__ __forceinline__ int lane_row() {
    return threadIdx.x % WARP_SIZE / 4;
}

__device__ __forceinline__ int lane_column() {
    return threadIdx.x % 4;
}

// Where this thread's warp starts within the tile.
__device__ __forceinline__ int warp_pixel() {
    return threadIdx.x / WARP_SIZE / CHANNEL_WARPS * WARP_PIXELS;
}

__device__ __forceinline__ int warp_channel() {
    return threadIdx.x / WARP_SIZE % CHANNEL_WARPS * WARP_CHANNELS;
}

// A thread's outputs. One mma instruction adds to one group of four.
struct Accumulators {
    float fragments[THREAD_PIXELS / 2][THREAD_CHANNELS / 2][4];

    // The value for this thread's i-th pixel and j-th channel.
    __device__ __forceinline__ float& at(int i, int j) {
        return fragments[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
};

// The tensor core fixes which rows and columns of the product a lane gets, but we choose which
// pixel each row stands for, and which channel each column. This layout gives them to the lanes a
// run at a time, so that a lane ends up with neighbours in memory and can store them together.
constexpr int PIXEL_RUN = CHANNELS_LAST ? 1 : RUN;
constexpr int CHANNEL_RUN = CHANNELS_LAST ? RUN : 1;
static_assert(PIXEL_RUN <= THREAD_PIXELS && CHANNEL_RUN <= THREAD_CHANNELS);

// Which item is the n-th that `lane` gets, of `lanes` that each take `run` in turn.
__device__ __forceinline__ int block_cyclic(int n, int lane, int lanes, int run) {
    return (n / run * lanes + lane) * run + n % run;
}

// This thread's i-th pixel and j-th channel, counted from the tile's first.
__device__ __forceinline__ int my_pixel(int i) {
    return warp_pixel() + block_cyclic(i, lane_row(), 8, PIXEL_RUN);
}

__device__ __forceinline__ int my_channel(int j) {
    return warp_channel() + block_cyclic(j, lane_column(), 4, CHANNEL_RUN);
}

// The same layout, seen from the product: a lane gets every eighth row, and columns in pairs.
__device__ __forceinline__ int pixel_of_row(int row) {
    return block_cyclic(row / 8, row % 8, 8, PIXEL_RUN);
}

__device__ __forceinline__ int channel_of_column(int column) {
    return block_cyclic(column / 8 * 2 + column % 2, column % 8 / 2, 4, CHANNEL_RUN);
}

// The tile that this block owns.
struct Tile {
    int image, group;
    int pixel_tile;                  // its number among the tiles of its planes
    int first_pixel, first_channel;  // the channel counts through all groups
    int pixels, channels;            // fewer than a full tile's at the far edges
    long long first_plane;           // a plane is one channel of one image
};

// Channel tiles come first, so that blocks which read the same pixels run at the same time.
__device__ __forceinline__ Tile my_tile(const Problem& problem) {
    unsigned rest = blockIdx.x;
    const int channel_in_group = rest % problem.channel_tiles * TILE_CHANNELS;
    rest /= problem.channel_tiles;

    Tile tile;
    tile.pixel_tile = rest % problem.pixel_tiles;
    rest /= problem.pixel_tiles;
    tile.group = rest % problem.input.groups;
    tile.image = rest / problem.input.groups;
    tile.first_pixel = tile.pixel_tile * TILE_PIXELS;
    tile.first_channel = tile.group * problem.out_channels + channel_in_group;
    tile.pixels = min(TILE_PIXELS, problem.out_pixels - tile.first_pixel);
    tile.channels = min(TILE_CHANNELS, problem.out_channels - channel_in_group);
    tile.first_plane = tile.image * problem.weight.outer + tile.first_channel;
    return tile;
}
