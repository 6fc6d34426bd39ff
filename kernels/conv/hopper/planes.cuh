// A 1x1 filter in TF32 can read NCHW with no packed copy, which would triple the input's traffic.
// wgmma cannot transpose 32-bit values, so the consumers do, while their last products run. TMA
// brings a patch in blocks of [channel][32 pixels], and a warp turns a block into [pixel][channel]
// where it lies.
#pragma once

#include "conv/hopper/tile.cuh"

constexpr int BLOCK_PIXELS = WARP_SIZE, BLOCK_BYTES = BLOCK_PIXELS * ROW_BYTES;
constexpr int PATCH_BLOCKS = POSITIONS / BLOCK_PIXELS;
static_assert(!READS_PLANES || (sizeof(Element) == 4 && POSITIONS % BLOCK_PIXELS == 0));

// A lane takes a pixel. Neither its loads nor its swizzled stores meet a bank conflict.
__device__ __forceinline__ void transpose_block(char* block) {
    constexpr int VECTORS = ROW_BYTES / 16;
    Pack<float, 4> pixel[VECTORS];
#pragma unroll
    for (int channel = 0; channel < 4 * VECTORS; ++channel) {
        pixel[channel / 4].values[channel % 4] =
            reinterpret_cast<const float*>(block)[channel * BLOCK_PIXELS + lane()];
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
