// Rejected: fault out-of-bounds
__global__ void fused_gelu(const float* x, const float* w, const float* b, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;

    const float v = x[i] * w[i] + b[i];
    y[i] = 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}
