// A 1x1 filter in TF32 can read NCHW with no packed copy, which would triple the input's traffic.
// wgmma cannot transpose 32-bit values, so the consumers do, while their last products run. TMA
// brings a patch in blocks of [channel][32 pixels], and a warp turns a block into [pixel][channel]
// where it lies. Planes that TMA cannot load are *gathered*: two warps copy them a value at a time.
#pragma once

#include "common/async_copy.cuh"
#include "conv/hopper/tile.cuh"

constexpr int BLOCK_PIXELS = WARP_SIZE, BLOCK_BYTES = BLOCK_PIXELS * ROW_BYTES;
constexpr int PATCH_BLOCKS = POSITIONS / BLOCK_PIXELS;
static_assert(!READS_PLANES || (sizeof(Element) == 4 && POSITIONS % BLOCK_PIXELS == 0));

constexpr int GATHERING_WARPS = 2;

// Starts this warp's copies of a patch, from channel k of the tile's group on. Zeros stand for what
// lies past the last channel or the last pixel.
__device__ __forceinline__ void gather_patch(unsigned patch, const Element* x, const Problem& p,
                                             const Tile& tile, int k, int warp) {
    const long long plane =
        (static_cast<long long>(tile.image) * p.groups + tile.group) * p.in_channels + k + warp;
    const Element* from = x + plane * p.width + tile.left + lane();
    float* to = static_cast<float*>(__cvta_shared_to_generic(patch)) + warp * BLOCK_PIXELS + lane();
#pragma unroll 2
    for (int channel = warp; channel < ROW_BYTES / 4; channel += GATHERING_WARPS) {
        const int pixels = k + channel < p.in_channels ? p.width - tile.left - lane() : 0;
#pragma unroll
        for (int i = 0; i < PATCH_BLOCKS; ++i) {
            copy_4_async(to + i * (BLOCK_BYTES / 4), from + i * BLOCK_PIXELS,
                         i * BLOCK_PIXELS < pixels);
        }
        to += GATHERING_WARPS * BLOCK_PIXELS;
        from += GATHERING_WARPS * static_cast<long long>(p.width);
    }
}

// Counts as this thread's arrival, once its copies so far have landed.
__device__ __forceinline__ void arrive_after_copies(Barrier& barrier) {
    asm volatile(
        "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(&barrier))
        : "memory");
}

// A lane takes a pixel. Neither its loads nor its swizzled stores meet a bank conflict.
__device__ __forceinline__ void transpose_block(char* block) {
    constexpr int VECTORS = ROW_BYTES / 16;
    Pack<float, 4> pixel[VECTORS];
#pragma unroll
    for (int channel = 0; channel < 4 * VECTORS; ++channel) {
        const float value = reinterpret_cast<const float*>(block)[channel * BLOCK_PIXELS + lane()];
        // TMA rounds as it loads.
        pixel[channel / 4].values[channel % 4] =
            GATHERS ? __uint_as_float(round_to_tf32(value)) : value;
    }
    __syncwarp();  // every lane has read the block before any overwrites it
    auto* row = reinterpret_cast<Pack<float, 4>*>(block + lane() * ROW_BYTES);
#pragma unroll
    for (int i = 0; i < VECTORS; ++i) row[i ^ (lane() * ROW_BYTES / 128 % VECTORS)] = pixel[i];
}

// `patch` is an address in shared memory. All the worker's consumers must call.
__device__ __forceinline__ void transpose_patch(unsigned patch, int warp) {
    char* blocks = static_cast<char*>(__cvta_shared_to_generic(patch));
#pragma unroll
    for (int first = 0; first < PATCH_BLOCKS; first += WORKER_WARPS) {
        if (first + warp < PATCH_BLOCKS) transpose_block(blocks + (first + warp) * BLOCK_BYTES);
    }
    publish_shared_stores();
    sync_worker();  // every block is transposed before a wgmma reads them all
}
