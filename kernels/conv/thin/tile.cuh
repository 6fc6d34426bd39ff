// A *thin* layer has so few channels that a block can keep all its weights in shared memory, and
// moving the pixels is nearly all the work. This is its product, and who computes which part:
//
//     out[channel][pixel] = sum over k of weights[channel][k] * patch[pixel + offset of k]
//
// A *patch* is the box of the input that a tile reads, halo included. Along k it goes in *pieces*:
// 8 bytes of one pixel's channels, which is what a lane gives to one mma. Each lane finds its own
// piece, so one mma takes four taps of an RGB image, where a GEMM would pad each tap to 8 values.
//
// A block keeps to one image and TILE_CHANNELS of its planes, and takes turns with others at their
// tiles of TILE_ROWS x TILE_COLUMNS pixels. A warp has all those channels, at WARP_PIXELS pixels.
#pragma once

#include "common/mma.cuh"
#include "common/reduce.cuh"
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

// The operator defines these for each launch.
#ifndef ELEMENT
#define ELEMENT __half  // float is TF32
#define AFFINE __half   // of gamma and beta
#define IN_CHANNELS 3
#define OUT_CHANNELS 32
#define FILTER_HEIGHT 3
#define FILTER_WIDTH 3
#define STRIDE_Y 1
#define STRIDE_X 1
#define DILATION_Y 1
#define DILATION_X 1
#define TILE_CHANNELS 32  // a multiple of 8
#define TILE_ROWS 8
#define TILE_COLUMNS 32  // a power of two, 8 or more
#define WARPS 8
#define MIN_BLOCKS 2     // the compiler leaves registers for this many blocks on an SM
#define PITCH 1          // pieces from one pixel of the patch to the next
#define READS_VECTORS 0  // 1: x is channels-last, in whole and aligned pieces
#define CHANNELS_LAST 1  // the output's layout; 0: each plane is contiguous
#define RUN 4            // neighbouring outputs that a thread stores with one instruction
#endif

using Element = ELEMENT;
using Affine = AFFINE;
using Piece = uint2;

constexpr int PIECE_VALUES = sizeof(Piece) / sizeof(Element);
constexpr int PIXEL_PIECES = (IN_CHANNELS + PIECE_VALUES - 1) / PIECE_VALUES;
constexpr int FILTER_PIECES = FILTER_HEIGHT * FILTER_WIDTH * PIXEL_PIECES;
constexpr int STEPS = (FILTER_PIECES + 3) / 4;  // along k, an mma each

constexpr int PATCH_ROWS = (TILE_ROWS - 1) * STRIDE_Y + (FILTER_HEIGHT - 1) * DILATION_Y + 1;
constexpr int PATCH_COLUMNS = (TILE_COLUMNS - 1) * STRIDE_X + (FILTER_WIDTH - 1) * DILATION_X + 1;

constexpr int CHANNEL_TILES = (OUT_CHANNELS + TILE_CHANNELS - 1) / TILE_CHANNELS;
constexpr int THREADS = WARPS * WARP_SIZE, WARP_PIXELS = TILE_ROWS * TILE_COLUMNS / WARPS;
constexpr int THREAD_CHANNELS = TILE_CHANNELS / 8, THREAD_PIXELS = WARP_PIXELS / 4;
constexpr int A_FRAGMENTS = (TILE_CHANNELS + 15) / 16, B_FRAGMENTS = WARP_PIXELS / 8;

// ops/conv/thin/launch.py fills it in. Strides are in elements.
struct Problem {
    long long image_stride;
    int channel_stride, y_stride, x_stride;
    int filter_stride, tap_channel_stride, tap_y_stride, tap_x_stride;  // the weight's
    int height, width, padding_y, padding_x;
    int out_height, out_width;
    int tiles, parts;  // in a plane; and the blocks that share them
    FastDivmod by_tiles_across;
};

// A block's share. Channel tiles come first, so blocks that read the same pixels run together.
struct Share {
    int image, part;
    int channel, channels;  // its first, and how many exist
    int tiles;
    long long plane;  // its first

    __device__ __forceinline__ Share(const Problem& p) {
        channel = blockIdx.x % CHANNEL_TILES * TILE_CHANNELS;
        channels = OUT_CHANNELS % TILE_CHANNELS ? min(TILE_CHANNELS, OUT_CHANNELS - channel)
                                                : TILE_CHANNELS;
        part = blockIdx.x / CHANNEL_TILES % p.parts;
        image = blockIdx.x / CHANNEL_TILES / p.parts;
        tiles = (p.tiles - part + p.parts - 1) / p.parts;
        plane = static_cast<long long>(image) * OUT_CHANNELS + channel;
    }
};

struct Pixel {
    int y, x;

    __device__ __forceinline__ Pixel operator+(Pixel other) const {
        return {y + other.y, x + other.x};
    }
};

// The first output of a block's n-th tile.
__device__ __forceinline__ Pixel tile_at(const Problem& p, const Share& share, int n) {
    unsigned row = share.part + n * p.parts;
    const int column = p.by_tiles_across.divmod(row);
    return {static_cast<int>(row) * TILE_ROWS, column * TILE_COLUMNS};
}

__device__ __forceinline__ Pixel in_tile(unsigned pixel) {
    return {static_cast<int>(pixel / TILE_COLUMNS), static_cast<int>(pixel % TILE_COLUMNS)};
}

// Channels are the product's rows, and pixels its columns (common/mma.cuh). We choose which stands
// for which, so that a store instruction writes neighbours in memory.
constexpr int CHANNEL_RUN = CHANNELS_LAST ? RUN : 1, PIXEL_RUN = CHANNELS_LAST ? 1 : RUN;

// The j-th channel of the lanes that hold a fragment's row g.
__device__ __forceinline__ int channel_of(int j, int g) {
    return (j / CHANNEL_RUN * 8 + g) * CHANNEL_RUN + j % CHANNEL_RUN;
}

// The even columns are the first four pixels. The order of the others avoids bank conflicts.
__device__ __forceinline__ int pixel_of(int column) {
    if (PIXEL_RUN == 2) return column;
    return column % 2 ? 4 + (column / 2 ^ 2) : column / 2;
}

__device__ __forceinline__ int my_channel(int j) {
    return channel_of(j, threadIdx.x % WARP_SIZE / 4);
}

// This thread's pixels of a tile. No other lies above its first, or to its left.
struct MyPixels {
    Pixel first;
    int rows, columns;  // of the output, from there on
    int to_odd;         // from a fragment's even column to the odd one

    __device__ __forceinline__ MyPixels(Pixel tile, const Problem& p) {
        const int column = threadIdx.x % 4 * 2;
        first = tile + in_tile(threadIdx.x / WARP_SIZE * WARP_PIXELS + pixel_of(column));
        rows = p.out_height - first.y, columns = p.out_width - first.x;
        to_odd = pixel_of(column + 1) - pixel_of(column);
    }

    __device__ __forceinline__ bool exists(int i) const {
        const Pixel fragment = in_tile(i / 2 * 8);
        return fragment.y < rows && fragment.x < columns - i % 2 * to_odd;
    }
};

struct Accumulators {
    float fragments[A_FRAGMENTS][B_FRAGMENTS][4];

    // The value for this thread's i-th pixel and j-th channel.
    __device__ __forceinline__ float& at(int i, int j) {
        return fragments[j / 2][i / 2][j % 2 * 2 + i % 2];
    }
};
