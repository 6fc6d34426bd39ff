// Rejected: fault out-of-bounds
__global__ void leaky_relu(const float* x, float* y, float slope, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;

    const float v = x[i];
    y[i] = v > 0.0f ? v : slope * v;
}
