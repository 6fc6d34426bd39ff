// Rejected: over budget 0.5f
__global__ void fused_gelu(const float* x, const float* w, const float* b, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;  // the last block may have threads to spare

    const float v = x[i] * w[i] + b[i];
    y[i] = 0.5 * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715 * v * v * v)));
}
