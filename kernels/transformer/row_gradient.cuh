// The pieces of layer_norm_backward.cu: a thread's share of a row, and the row's four numbers.
// The threads of a row have the same threadIdx.y. They are a subwarp, or some whole warps.
#pragma once

#include <cstdint>

#include "common/reduce.cuh"
#include "common/words.cuh"
#include "transformer/offsets.cuh"
#include "transformer/parameters.cuh"

// A thread's vectors of x and grad: at column `first`, and then a row of threads apart.
template <typename T, int WIDTH, int VECTORS, bool CENTRED>
struct RowShare {
    Words<T, WIDTH> xs[VECTORS], grads[VECTORS];
    Words<T, 1> pivot;
    int vectors = 0;

    RowShare() = default;

    __device__ __forceinline__ RowShare(const T* x_row, const T* grad_row, int first, int size) {
        if (CENTRED) pivot.load(x_row);
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            const int column = first + v * blockDim.x * WIDTH;
            if (column < size) {
                xs[v].load(x_row + column);
                grads[v].load(grad_row + column);
                vectors = v + 1;
            }
        }
    }

    // LayerNorm measures x from the row's first value, as in the forward pass.
    __device__ __forceinline__ float x(int v, int i) const {
        return CENTRED ? xs[v][i] - pivot[0] : xs[v][i];
    }

    __device__ __forceinline__ float grad(int v, int i) const {
        return grads[v][i];
    }

    // Calls use(x, grad * weight) for each value.
    template <typename Use>
    __device__ __forceinline__ void for_each(const float (&weights)[VECTORS][WIDTH],
                                             Use use) const {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            if (v >= vectors) break;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) use(x(v, i), grad(v, i) * weights[v][i]);
        }
    }
};

// The weights of a RowShare's columns.
template <int VECTORS, int WIDTH, typename P>
__device__ __forceinline__ void load_weights(float (&weights)[VECTORS][WIDTH], const P* weight,
                                             int first, int size) {
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const int column = first + v * blockDim.x * WIDTH;
        const bool has_weights = weight && column < size;
        Parameters<P, WIDTH> loaded;
        if (has_weights) loaded.load(weight + column);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) weights[v][i] = has_weights ? loaded[i] : 1.0f;
    }
}

// A row that its threads read again for each pass, a share at a time.
template <typename T, int WIDTH, bool CENTRED>
struct LongRow {
    static constexpr int VECTORS = 2;
    const T *x, *grad;
    int size;

    template <typename P, typename Use>
    __device__ __forceinline__ void for_each(const P* weight, Use use) const {
        for (int first = threadIdx.x * WIDTH; first < size; first += VECTORS * blockDim.x * WIDTH) {
            const RowShare<T, WIDTH, VECTORS, CENTRED> share(x, grad, first, size);
            float weights[VECTORS][WIDTH];
            load_weights(weights, weight, first, size);
            share.for_each(weights, use);
        }
    }
};

// Sums over each row's threads. All the threads of the block must call.
struct RowSums {
    // Calls take turns at two sets of slots, so one barrier is enough: nobody writes a set again
    // before the next call's barrier, and by then everybody has read it.
    int turn = 0;

    template <int COUNT>
    __device__ __forceinline__ void operator()(float (&sums)[COUNT]) {
        __shared__ float shared[2][COUNT][WARP_SIZE];
        warp_sums(sums, blockDim.x);
        if (blockDim.x <= WARP_SIZE) return;

        const int lane = threadIdx.x % WARP_SIZE, warps = blockDim.x / WARP_SIZE;
        const int first_warp = threadIdx.y * warps;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            if (lane == 0) shared[turn][k][first_warp + threadIdx.x / WARP_SIZE] = sums[k];
        }
        __syncthreads();  // every warp has written its slots before any warp reads them
        const int lanes = 1 << (32 - __clz(warps - 1)), warp = lane & (lanes - 1);
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            sums[k] = warp < warps ? shared[turn][k][first_warp + warp] : 0.0f;
        }
        warp_sums(sums, lanes);
        turn ^= 1;
    }
};

struct alignas(16) RowGradient {
    float mean, scale;
    float g_mean, g_normal_mean;

    __device__ __forceinline__ float normal(float x) const {
        return (x - mean) * scale;
    }

    __device__ __forceinline__ float x_grad(float g, float normal) const {
        return scale * (g - g_mean - normal * g_normal_mean);
    }
};

// The forward pass saves no statistics: x must be read anyway, and measuring it again is cheap.
// `row` is a RowShare or a LongRow.
template <bool CENTRED, typename Row, typename Weights>
__device__ __forceinline__ RowGradient measure(RowSums& row_sums, int size, float eps,
                                               const Row& row, const Weights& weights) {
    const float share = __fdividef(1.0f, size);
    float plain[2] = {};
    if constexpr (CENTRED) {
        row.for_each(weights, [&](float x, float g) { plain[0] += x, plain[1] += g; });
        row_sums(plain);
    }
    const float mean = plain[0] * share;
    float products[2] = {};
    row.for_each(weights, [&](float x, float g) {
        products[0] += (x - mean) * (x - mean);
        products[1] += (x - mean) * g;
    });
    row_sums(products);
    const float scale = rsqrtf(products[0] * share + eps);
    return {mean, scale, plain[1] * share, products[1] * share * scale};
}
