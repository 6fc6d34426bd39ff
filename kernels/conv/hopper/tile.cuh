// The convolution as wgmma sees it, and who computes which part of it:
//
//     out[channel][position] += weights[channel][tap][k] * patch[position + shift of the tap][k]
//
// A *patch* is a box of the input that TMA has put in shared memory: rows of `pitch` pixels, end to
// end. A *position* counts along those rows. One pixel to the right is then one position on, and
// one pixel down is `pitch` on, so every tap of the filter reads the same patch, from another
// start. A 3x3 filter fetches a pixel once, where a matrix of patches (im2col) would hold it nine
// times. The price is the *halo*: each row's last positions give outputs that belong to nobody.
//
// The output is cut into vertical strips, and a strip into tiles of POSITIONS. A tile may begin in
// the middle of a row. Where planes are tiny, it holds a whole one of each of IMAGES images
// instead, end to end and with no halo: then every tap has a patch of its own.
//
// A *worker* takes a tile at a time, with warpgroups, producers and shared memory of its own. A
// block may have two, which play ping-pong: one's epilogue runs while the other has the tensor
// cores.
//
// Channels are wgmma's rows. A warp has 16, and a thread two of those, at a quarter of the
// positions: so a channel's statistics are sums within four lanes.
#pragma once

#include "common/reduce.cuh"
#include "common/vector.cuh"
#include "hopper/roles.cuh"
#include "transformer/offsets.cuh"

// The operator defines these for each launch.
#ifndef ELEMENT
#define ELEMENT __half  // of the input, the weight, the residual and the output; float is TF32
#define AFFINE __half   // of gamma and beta
#define POSITIONS 256   // a multiple of 16
#define IMAGES 1
#define SLOT 256          // one image's positions
#define TILE_CHANNELS 64  // up to 192, in eights
#define ROW_BYTES 128     // of k, in a stage: 32, 64 or 128
#define LAST_BYTES 128    // and in the last slice of the input's channels: a multiple of 32
#define STAGE_Y 1         // a stage of the weights holds so many rows of taps, and so many columns
#define STAGE_X 1
#define UNEVEN 0         // 1: with a stride, some stages lack their last row or column
#define SPLIT_K 1        // 1: several workers share a tile (split_k.cuh)
#define READS_PLANES 0   // 1: the input is NCHW (planes.cuh)
#define GATHERS 0        // 1: and its planes do not start on 16 bytes, so TMA cannot load them
#define CHANNELS_LAST 1  // the output's layout; 0: each plane is contiguous
#define VECTOR_STORES 1  // the output is 16-bit and channels-last, in groups of 8 channels
#define HAS_RESIDUAL 1
#define KEEPS_RAW 0  // 1: the convolution is stored before its norm too, for a backward pass
#endif

using Element = ELEMENT;
using Affine = AFFINE;

constexpr int CONSUMERS = (TILE_CHANNELS + WGMMA_M - 1) / WGMMA_M;  // warpgroups in a worker
using Block = Roles<(CONSUMERS > 2 ? CONSUMERS : 2)>;  // one worker, or two of one consumer each

constexpr int WARP_CHANNELS = 16, WORKER_WARPS = 4 * CONSUMERS;
constexpr int WORKER_THREADS = WORKER_WARPS * WARP_SIZE;

// With a stride of 2, even and odd taps see different pixels, and need a patch each. In general,
// taps that are `period` apart share one, and their starts lie `shift` positions apart.
struct Axis {
    int taps, stride, padding, dilation, period, shift;
};

// What the epilogue does about the norm.
enum Mode : int {
    FIRST_PASS,  // leaves each tile's moments in scratch
    ONE_PASS,    // waits for the plane's other tiles (team.cuh), and normalises
    RUNNING,     // normalises by a batch norm's running statistics
};

// ops/conv/hopper/launch.py fills it in.
struct Problem {
    Axis y, x;
    int images, groups, channels, height, width;  // the output's; the channels of one group
    int in_channels, slices;                      // of one group; a slice has ROW_BYTES
    int strip_width, tiles, pixel_tiles;
    int owned_tiles, split_slices;  // the tiles and the slices of one split of k (split_k.cuh)
    int team;                       // workers that hold a plane among them, or 1
    FastDivmod by_pitch, by_tiles_in_strip, by_pixel_tiles, by_channel_tiles, by_groups, by_team;
    FastDivmod by_owned_tiles;
    int patch_bytes, patch_room, patch_stages, weight_stages;
    int workers, worker_bytes;  // in the grid; and each one's shared memory
    int weights_stay;  // all of a worker's tiles have the same weights, and its ring holds them all
    long long merged_at, counters_at, splits_at;  // in scratch, in bytes
    Mode mode;
    float eps;
    int relu;
};

struct Tile {
    int image, group;
    int channel;    // its first, within the group
    int number;     // among the tiles of its planes
    int top, left;  // the output pixel at the start of its first row
    int start;      // its first position in that row
    int first_slice, end_slice;
};

// A team's tiles come first. Then channel tiles, so that workers which read the same pixels run at
// the same time.
__device__ __forceinline__ Tile tile_at(const Problem& p, unsigned index) {
    Tile tile;
    tile.first_slice = 0, tile.end_slice = p.slices;
    if (SPLIT_K) {
        unsigned split = index;
        index = p.by_owned_tiles.divmod(split);
        tile.first_slice = split * p.split_slices;
        tile.end_slice = min(tile.first_slice + p.split_slices, p.slices);
    }

    tile.number = p.by_team.divmod(index);
    tile.channel = p.by_channel_tiles.divmod(index) * TILE_CHANNELS;
    tile.group = p.by_groups.divmod(index);
    if (p.team == 1) tile.number = p.by_pixel_tiles.divmod(index);
    tile.image = index * IMAGES;

    unsigned strip = tile.number;
    unsigned row = p.by_tiles_in_strip.divmod(strip) * POSITIONS;
    tile.start = p.by_pitch.divmod(row);
    tile.top = row;
    tile.left = strip * p.strip_width;
    return tile;
}

// Element 4 j + 2 half + e is at position 8 j + 2 (lane % 4) + e, in channel 8 half + lane / 4.
using Accumulators = float[POSITIONS / 2];

// The epilogue goes through a tile in rounds of 32 positions, one for each lane.
constexpr int ROUNDS = (POSITIONS + WARP_SIZE - 1) / WARP_SIZE;
constexpr int NOWHERE = -1;
using Places = int[ROUNDS];

__device__ __forceinline__ int lane() {
    return threadIdx.x % WARP_SIZE;
}

__device__ __forceinline__ void sync_warpgroup() {
    asm volatile("bar.sync %0, %1;" ::"r"(threadIdx.x / WARPGROUP), "n"(WARPGROUP) : "memory");
}

// Barriers 1 to 3 are the warpgroups' own.
__device__ __forceinline__ void sync_worker() {
    if (CONSUMERS == 1) return sync_warpgroup();
    asm volatile("bar.sync 4, %0;" ::"n"(WORKER_THREADS) : "memory");
}

// Where this lane's positions lie in the output, in elements from the tile's first plane.
__device__ __forceinline__ void find_places(Places& places, const Problem& p, const Tile& tile) {
    const int columns = min(p.strip_width, p.width - tile.left);
    const int channels = p.groups * p.channels, pixels = p.height * p.width;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        const unsigned position = round * WARP_SIZE + lane();
        const int slot = position / SLOT;
        unsigned row = tile.start + position % SLOT;
        const int column = p.by_pitch.divmod(row);
        const int pixel = (tile.top + row) * p.width + tile.left + column;
        const bool exists = slot < IMAGES && tile.image + slot < p.images &&
                            tile.top + row < p.height && column < columns;
        const int place = slot * channels * pixels + pixel * (CHANNELS_LAST ? channels : 1);
        places[round] = exists ? place : NOWHERE;
    }
}

// A consumer's channels of the tile. wgmma always takes 64 rows, so where the tile has no multiple
// of that, the first consumer's overlap the second's, and it keeps only the others.
struct ConsumerChannels {
    int row;    // its first, among the tile's weights
    int count;  // that it keeps, and that exist; 0 or less past the group's last

    __device__ __forceinline__ ConsumerChannels(const Problem& p, const Tile& tile, int consumer) {
        constexpr int OVERLAP = CONSUMERS * WGMMA_M - TILE_CHANNELS;
        row = consumer * WGMMA_M - (consumer ? OVERLAP : 0);
        count = p.channels - tile.channel - row;
        if (OVERLAP && consumer == 0) count = min(count, WGMMA_M - OVERLAP);
    }
};

// The same for one of its warps.
struct WarpChannels {
    int first;  // counting through all groups
    int count;
    long long plane;  // the first's, in the tile's first image

    __device__ __forceinline__ WarpChannels(const Problem& p, const Tile& tile, int warp) {
        const ConsumerChannels all(p, tile, warp / 4);
        first = tile.group * p.channels + tile.channel + all.row + warp % 4 * WARP_CHANNELS;
        count = all.count - warp % 4 * WARP_CHANNELS;
        plane = static_cast<long long>(tile.image) * p.groups * p.channels + first;
    }
};

// Which of the warp's channels this thread holds.
__device__ __forceinline__ int my_channel(int half) {
    return 8 * half + lane() / 4;
}
