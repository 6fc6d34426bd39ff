// Reductions within a warp, by shuffles: no shared memory and no barrier.
//
// All 32 lanes must make the call. They work in *subwarps* of `lanes` neighbours, a power of two,
// and every lane gets its own subwarp's result, the same to the last bit.
#pragma once

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ __forceinline__ float warp_sum(float value, int lanes = WARP_SIZE) {
#pragma unroll
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    }
    return value;
}

// warp_sum for several numbers, whose shuffles wait together. `lanes` need not be a constant.
// With a `stride`, also a power of two, only lanes that are a multiple of it apart are summed.
template <int COUNT>
__device__ __forceinline__ void warp_sums(float (&sums)[COUNT], int lanes, int stride = 1) {
#pragma unroll
    for (int distance = stride; distance < WARP_SIZE; distance *= 2) {
        if (distance >= lanes) break;
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sums[k] += __shfl_xor_sync(ALL_LANES, sums[k], distance);
    }
}
