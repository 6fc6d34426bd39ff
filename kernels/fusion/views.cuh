// How a fused kernel reads an input that is broadcast, strided or misaligned.
// Threads index the output in memory order. A view turns that linear index into an offset.
#pragma once

#include "common/vector.cuh"

// Dimension 0 changes fastest. A broadcast dimension has a stride of 0.
template <typename Index, int DIMS>
struct View {
    Index sizes[DIMS];
    Index strides[DIMS];

    __device__ __forceinline__ Index offset(Index i) const {
        Index total = 0;
#pragma unroll
        for (int d = 0; d < DIMS - 1; ++d) {
            total += i % sizes[d] * strides[d];
            i /= sizes[d];
        }
        return total + i * strides[DIMS - 1];
    }
};

// The view of an input that lies just as the output does.
struct Dense {
    template <typename Index>
    __device__ __forceinline__ Index offset(Index i) const {
        return i;
    }
};

// A vector whose elements are all the same one, for the price of one load.
template <int WIDTH, typename T>
__device__ __forceinline__ Pack<T, WIDTH> repeat(const T* address) {
    const T value = *address;
    Pack<T, WIDTH> vector;
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) vector.values[k] = value;
    return vector;
}

// A vector whose elements are loaded one by one, wherever they lie.
template <int WIDTH, typename T, typename AnyView, typename Index>
__device__ __forceinline__ Pack<T, WIDTH> gather(const T* start, const AnyView& view, Index first) {
    Pack<T, WIDTH> vector;
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) vector.values[k] = start[view.offset(first + k)];
    return vector;
}
