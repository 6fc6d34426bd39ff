// Rejected: over budget last
__global__ void scale_shift(const float* x, float* y, float a, float b, int n) {
    const int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (first + 4 < n) {
        const float4 v = *reinterpret_cast<const float4*>(x + first);
        *reinterpret_cast<float4*>(y + first) =
            make_float4(a * v.x + b, a * v.y + b, a * v.z + b, a * v.w + b);
    } else {
        for (int i = first; i < n; ++i) y[i] = a * x[i] + b;
    }
}
