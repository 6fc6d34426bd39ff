// Rejected: fault out-of-bounds
__global__ void fade(const float* x, float* out, int height, int width) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= height && col >= width) return;

    const int i = row * width + col;
    const float brightness = float(col + 1) / width;
    out[i] = x[i] * brightness;
}
