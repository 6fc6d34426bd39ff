// Rejected: over budget 16 bytes
#include <cuda_fp16.h>

__device__ float gelu(float v) {
    return 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}

__device__ __half compute(__half x, __half w, __half b) {
    return __float2half(gelu(__half2float(x) * __half2float(w) + __half2float(b)));
}

struct Pack {
    __half values[8];
};

__global__ void wide_gelu(const __half* x, const __half* w, const __half* b, __half* y, int n) {
    const int first = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (first + 8 <= n) {
        const Pack xs = *reinterpret_cast<const Pack*>(x + first);
        const Pack ws = *reinterpret_cast<const Pack*>(w + first);
        const Pack bs = *reinterpret_cast<const Pack*>(b + first);
        Pack ys;
        for (int k = 0; k < 8; ++k)
            ys.values[k] = compute(xs.values[k], ws.values[k], bs.values[k]);
        *reinterpret_cast<Pack*>(y + first) = ys;
    } else {
        for (int i = first; i < n; ++i) y[i] = compute(x[i], w[i], b[i]);
    }
}
