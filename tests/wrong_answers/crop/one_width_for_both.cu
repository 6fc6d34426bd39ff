// Rejected: wrong values should be
__global__ void crop(const float* image, float* out, int width, int top, int left, int out_height,
                     int out_width) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= out_height || col >= out_width) return;

    const float* window = image + top * width + left;
    out[row * out_width + col] = window[row * out_width + col];
}
