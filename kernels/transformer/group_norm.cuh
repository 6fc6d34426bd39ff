// How GroupNorm loads and stores a chunk of a contiguous group. Each pack looks up its own channel.
#pragma once

#include "norm/chunk.cuh"
#include "transformer/offsets.cuh"
#include "transformer/silu.cuh"

struct Groups {
    Divisor per_image;
    Divisor pixels;
    int channels;  // in a group
    int packs;     // in a group. Counting in packs shows the compiler that no value is loose.

    // A block's chunk, which is empty past the group's end. `plane` counts all images' groups.
    template <int WIDTH, int PACKS, typename T>
    __device__ __forceinline__ Chunk<T, WIDTH, PACKS> load(const T* x, unsigned plane,
                                                           int part) const {
        const int chunk_packs = blockDim.x * PACKS;
        const int skipped = min(part * chunk_packs, packs);
        const int64_t start = static_cast<int64_t>(plane) * packs;
        return Chunk<T, WIDTH, PACKS>(x, (start + skipped) * WIDTH,
                                      min(chunk_packs, packs - skipped) * WIDTH, x[start * WIDTH],
                                      threadIdx.x, blockDim.x);
    }

    template <bool SILU, typename T, typename P, int WIDTH, int PACKS>
    __device__ __forceinline__ void store(const Chunk<T, WIDTH, PACKS>& chunk, unsigned plane,
                                          Moments of_group, T* y, const P* weight, const P* bias,
                                          float eps) const {
        const unsigned first_in_group =
            chunk.first_pack - static_cast<int64_t>(plane) * packs * WIDTH;
        const int first_channel = per_image.peel(plane) * channels;
        // Indexed in packs: given an offset in values, the compiler splits these stores up.
        auto* y_packs = reinterpret_cast<Pack<T, WIDTH>*>(y) + size_t(chunk.first_pack) / WIDTH;
        Affine affines[PACKS];
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            const unsigned at = p < chunk.packs_held ? first_in_group + p * chunk.pack_stride : 0;
            affines[p] = load_affine(weight, bias, first_channel + pixels.quotient(at));
        }
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            const auto normalize = make_normalizer(of_group, affines[p], eps);
            Pack<T, WIDTH> pack;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                const float value = normalize(chunk.values[p][i]);
                pack.values[i] = from_float<T>(SILU ? silu(value) : value);
            }
            if (p < chunk.packs_held) y_packs[p * blockDim.x] = pack;
        }
    }
};
