// One warp's arithmetic. A stage is consumed in SLICES slices: `load` brings one from shared memory
// into registers, and `multiply_into` adds its products to the accumulators.
#pragma once

#include "common/mma.cuh"
#include "conv/gather.cuh"
#include "conv/pack.cuh"

#if TENSOR_CORES

// One mma instruction takes 32 bytes of k, whatever the type: two chunks.
constexpr int SLICES = ROW_CHUNKS / 2;

template <typename T>
__device__ __forceinline__ void mma(float (&acc)[4], const unsigned (&a)[4], unsigned b0,
                                    unsigned b1) {
    mma_m16n8k16<T>(acc, a, b0, b1);
}

#if __CUDA_ARCH__ >= 800
template <>
__device__ __forceinline__ void mma<float>(float (&acc)[4], const unsigned (&a)[4], unsigned b0,
                                           unsigned b1) {
    mma_m16n8k8_tf32(acc, a, b0, b1);
}
#endif

__device__ __forceinline__ void round_fragment(unsigned (&fragment)[4]) {
#pragma unroll
    for (unsigned& bits : fragment) bits = __float_as_uint(for_mma(__uint_as_float(bits)));
}

struct TensorCoreSlice {
    unsigned patches[WARP_PIXELS / 16][4];
    unsigned weights[WARP_CHANNELS / 16][4];  // two B fragments in each

    // Each ldmatrix reads 16 rows of two chunks, as four matrices in the order that mma wants.
    __device__ __forceinline__ void load(const Chunk* stage, int slice) {
        const int lane = threadIdx.x % WARP_SIZE;
        const Chunk* patch = stage + swizzled(warp_pixel() + lane % 16, 2 * slice + lane / 16);
#pragma unroll
        for (int i = 0; i < WARP_PIXELS / 16; ++i) {
            ldmatrix_x4(patches[i], patch + i * 16 * ROW_CHUNKS);
        }
        const int row = TILE_PIXELS + warp_channel() + lane / 16 * 8 + lane % 8;
        const Chunk* weight = stage + swizzled(row, 2 * slice + lane / 8 % 2);
#pragma unroll
        for (int j = 0; j < WARP_CHANNELS / 16; ++j) {
            ldmatrix_x4(weights[j], weight + j * 16 * ROW_CHUNKS);
        }
    }

    __device__ __forceinline__ void multiply_into(Accumulators& acc) {
#pragma unroll
        for (int j = 0; j < WARP_CHANNELS / 16; ++j) {
            if (ROUND_WEIGHTS) round_fragment(weights[j]);
        }
#pragma unroll
        for (int i = 0; i < WARP_PIXELS / 16; ++i) {
            if (ROUND_PATCHES) round_fragment(patches[i]);
#pragma unroll
            for (int j = 0; j < WARP_CHANNELS / 16; ++j) {
                const auto& b = weights[j];
                mma<Element>(acc.fragments[i][2 * j], patches[i], b[0], b[1]);
                mma<Element>(acc.fragments[i][2 * j + 1], patches[i], b[2], b[3]);
            }
        }
    }
};

using Slice = TensorCoreSlice;

#else

// For full-precision float, and for bfloat16 on a T4. Each thread computes the very outputs that
// the tensor core would have given it, so nothing else in the kernel has to know.
constexpr int SLICES = ROW_CHUNKS;

struct OrdinarySlice {
    Pack<Element> patches[THREAD_PIXELS];
    Pack<Element> weights[THREAD_CHANNELS];

    __device__ __forceinline__ void load(const Chunk* stage, int slice) {
        const auto* chunks = reinterpret_cast<const Pack<Element>*>(stage);
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
            patches[i] = chunks[swizzled(warp_pixel() + i * 8 + lane_row(), slice)];
        }
#pragma unroll
        for (int j = 0; j < THREAD_CHANNELS; ++j) {
            const int column = warp_channel() + j / 2 * 8 + lane_column() * 2 + j % 2;
            weights[j] = chunks[swizzled(TILE_PIXELS + column, slice)];
        }
    }

    __device__ __forceinline__ void multiply_into(Accumulators& acc) {
#pragma unroll
        for (int v = 0; v < CHUNK_VALUES; ++v) {
#pragma unroll
            for (int i = 0; i < THREAD_PIXELS; ++i) {
#pragma unroll
                for (int j = 0; j < THREAD_CHANNELS; ++j) {
                    acc.at(i, j) += to_float(patches[i].values[v]) * to_float(weights[j].values[v]);
                }
            }
        }
    }
};

using Slice = OrdinarySlice;

#endif
