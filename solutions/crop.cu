// out[row, col] = image[top + row, left + col], with one thread for each pixel of out.
__global__ void crop(const float* image, float* out, int width, int top, int left, int out_height,
                     int out_width) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= out_height || col >= out_width) return;

    // The window starts further on, but its rows are still a whole image's width apart.
    const float* window = image + top * width + left;
    out[row * out_width + col] = window[row * width + col];
}
