// y[i] = gelu(x[i] * w[i] + b[i]) in float16. A thread moves its 8 elements 16 bytes at a time,
// so one instruction of a warp covers 512 neighbouring bytes.
#include <cuda_fp16.h>

__device__ float gelu(float v) {
    return 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}

__device__ __half compute(__half x, __half w, __half b) {
    return __float2half(gelu(__half2float(x) * __half2float(w) + __half2float(b)));
}

// Without alignas the compiler could not assume that a pack lies where one wide load can reach it.
struct alignas(16) Pack {
    __half values[8];
};

__global__ void wide_gelu(const __half* x, const __half* w, const __half* b, __half* y, int n) {
    const int first = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (first + 8 <= n) {
        // Copy each pack into registers whole, and only then look inside.
        const Pack xs = *reinterpret_cast<const Pack*>(x + first);
        const Pack ws = *reinterpret_cast<const Pack*>(w + first);
        const Pack bs = *reinterpret_cast<const Pack*>(b + first);
        Pack ys;
        for (int k = 0; k < 8; ++k)
            ys.values[k] = compute(xs.values[k], ws.values[k], bs.values[k]);
        *reinterpret_cast<Pack*>(y + first) = ys;
    } else {
        // At most one thread has a part of a pack. For those after it, the loop is empty.
        for (int i = first; i < n; ++i) y[i] = compute(x[i], w[i], b[i]);
    }
}
