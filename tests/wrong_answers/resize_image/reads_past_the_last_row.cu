// Rejected: fault out-of-bounds
__device__ float blend(float a, float b, float t) {
    return a + t * (b - a);
}

__global__ void resize(const float* x, float* out, int height, int width, int out_height,
                       int out_width) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= out_height || col >= out_width) return;

    const float r = float(row) * (height - 1) / (out_height - 1);
    const float c = float(col) * (width - 1) / (out_width - 1);
    const int top = int(r);
    const int left = int(c);
    const int bottom = top + 1;
    const int right = min(left + 1, width - 1);

    const float* upper = x + top * width;
    const float* lower = x + bottom * width;
    const float above = blend(upper[left], upper[right], c - left);
    const float below = blend(lower[left], lower[right], c - left);
    out[row * out_width + col] = blend(above, below, r - top);
}
