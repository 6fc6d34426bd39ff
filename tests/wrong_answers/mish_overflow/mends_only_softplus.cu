// Rejected: wrong values nan
__global__ void mish(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;

    const float v = x[i];
    const float softplus = v > 20.0f ? v : log1pf(expf(v));
    const float e = expf(2.0f * softplus);
    y[i] = v * (e - 1.0f) / (e + 1.0f);
}
