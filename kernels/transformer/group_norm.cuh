// How GroupNorm loads and stores a chunk of a contiguous group. Each vector finds its own channel.
#pragma once

#include "instance_norm/chunk.cuh"
#include "transformer/offsets.cuh"
#include "transformer/silu.cuh"
#include "transformer/statistics.cuh"

// 1: a vector's width does not divide the pixels. Then a vector may end in the next channel, and a
// group may have loose values at its ends.
#ifndef RAGGED
#define RAGGED 0
#endif

// A vector's first `split` values are of one channel, and the others of the next.
struct VectorAffine {
    Affine first, next;
    int split;

    // The result for its value i.
    template <bool SILU>
    __device__ __forceinline__ float finish(int i, float value, Moments of_group, float eps) const {
        const float in_first = make_normalizer(of_group, first, eps)(value);
        const float in_next = make_normalizer(of_group, next, eps)(value);
        return maybe_silu<SILU>(RAGGED && i >= split ? in_next : in_first);
    }
};

struct Groups {
    FastDivmod per_image;
    FastDivmod pixels;
    int channels;  // in a group
    int values;    // in a group

    // Rounding down changes nothing, but shows the compiler that no value is loose.
    template <int WIDTH>
    __device__ __forceinline__ int size() const {
        return RAGGED ? values : values & -WIDTH;
    }

    // A block's chunk, which is empty past the group's end. `plane` counts all images' groups.
    template <int WIDTH, int VECTORS, typename T>
    __device__ __forceinline__ Chunk<T, WIDTH, VECTORS> load(const T* x, unsigned plane,
                                                             int part) const {
        const unsigned chunk_size = blockDim.x * VECTORS * WIDTH, total = size<WIDTH>();
        const unsigned skipped = min(part * chunk_size, total);
        const int64_t start = static_cast<int64_t>(plane) * total;
        return Chunk<T, WIDTH, VECTORS>(x, start + skipped, min(chunk_size, total - skipped),
                                        x[start], threadIdx.x, blockDim.x);
    }

    // For the vector that starts `at` values into a group.
    template <typename P>
    __device__ __forceinline__ VectorAffine affine(unsigned plane, unsigned at, const P* weight,
                                                   const P* bias) const {
        const int first_channel = per_image.divmod(plane) * channels;
        const int split = pixels.value - pixels.divmod(at);  // now `at` is the channel
        const int channel = at, next = min(channel + 1, channels - 1);
        return {load_affine(weight, bias, first_channel + channel),
                load_affine(weight, bias, first_channel + next), split};
    }

    template <bool SILU, typename T, typename P, int WIDTH, int VECTORS>
    __device__ __forceinline__ void store(const Chunk<T, WIDTH, VECTORS>& chunk, unsigned plane,
                                          int part, Moments of_group, T* y, const P* weight,
                                          const P* bias, float eps, Statistics* statistics) const {
        if (part == 0 && threadIdx.x == 0) {
            statistics[plane] = statistics_of(of_group, chunk.pivot, eps);
        }
        const int64_t start = static_cast<int64_t>(plane) * size<WIDTH>();
        const unsigned first = chunk.first_vector - start;
        VectorAffine affines[VECTORS];
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            const unsigned at = v < chunk.vectors_held ? first + v * chunk.vector_stride : 0;
            affines[v] = affine(plane, at, weight, bias);
        }
        if (RAGGED && chunk.holds_loose) {
            const VectorAffine own = affine(plane, chunk.loose_at - start, weight, bias);
            y[chunk.loose_at] =
                from_float<T>(own.finish<SILU>(0, chunk.loose_value, of_group, eps));
        }
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            Pack<T, WIDTH> vector;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                const float value = chunk.values[v][i];
                vector.values[i] = from_float<T>(affines[v].finish<SILU>(i, value, of_group, eps));
            }
            if (v < chunk.vectors_held) {
                store_global(y + chunk.first_vector + v * chunk.vector_stride, vector);
            }
        }
    }
};
