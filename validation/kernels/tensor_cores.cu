// Tensor-core products by one warp, and asynchronous copies.
#include "common/async_copy.cuh"
#include "common/mma.cuh"

__device__ void store_fragment(float* c, const float (&sums)[4]) {
    const int g = threadIdx.x / 4, t = threadIdx.x % 4;
    for (int k = 0; k < 4; ++k) c[(g + 8 * (k / 2)) * 8 + 2 * t + k % 2] = sums[k];
}

// c = a @ b.T for a [16, 16] and b [8, 16]. On sm_75 this is two m16n8k8 instructions.
template <typename T>
__global__ void mma_narrow(const T* a, const T* b, float* c) {
    const int g = threadIdx.x / 4, t = threadIdx.x % 4;
    auto pair = [&](const T* x, int row, int k) {
        return *reinterpret_cast<const unsigned*>(x + row * 16 + k + 2 * t);
    };
    const unsigned rows[4] = {pair(a, g, 0), pair(a, g + 8, 0), pair(a, g, 8), pair(a, g + 8, 8)};
    float sums[4] = {};
    mma_m16n8k16<T>(sums, rows, pair(b, g, 0), pair(b, g, 8));
    store_fragment(c, sums);
}

#if __CUDA_ARCH__ >= 800
// c = a @ b.T for a [16, 8] and b [8, 8]. Only a is rounded; the tensor core cuts b short.
__global__ void mma_tf32(const float* a, const float* b, float* c) {
    const int g = threadIdx.x / 4, t = threadIdx.x % 4;
    unsigned rows[4];
    for (int k = 0; k < 4; ++k) rows[k] = round_to_tf32(a[(g + 8 * (k % 2)) * 8 + t + 4 * (k / 2)]);
    float sums[4] = {};
    mma_m16n8k8_tf32(sums, rows, __float_as_uint(b[g * 8 + t]), __float_as_uint(b[g * 8 + t + 4]));
    store_fragment(c, sums);
}
#endif

// A block is one warp. Lane i copies pack i into the slot that the host chose; from lane `valid`
// on, it fills the slot with zeros instead.
template <bool CACHED>
__global__ void copy_async(const float4* x, const int* slots, float4* y, int valid) {
    __shared__ alignas(128) float4 tile[256];
    const int i = blockIdx.x * 32 + threadIdx.x;
    float4* slot = &tile[slots[threadIdx.x]];
    if (CACHED) {
        copy_16_async_cached(slot, x + i, threadIdx.x < valid);
    } else {
        copy_16_async(slot, x + i, threadIdx.x < valid);
    }
    commit_copies();
    wait_for_copies<0>();
    y[i] = *slot;
}
