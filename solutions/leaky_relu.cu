// y[i] = x[i] where x[i] is positive, and slope * x[i] elsewhere. One thread for each element.
__global__ void leaky_relu(const float* x, float* y, float slope, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;  // a pointer has no length, so only n says where x ends

    const float v = x[i];
    y[i] = v > 0.0f ? v : slope * v;
}
