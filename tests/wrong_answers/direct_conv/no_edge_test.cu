// Rejected: fault out-of-bounds
// Reads the padding as if it were stored.

__global__ void direct_conv(const float* x, const float* weight, float* y, int channels, int height,
                            int width) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int filter = blockIdx.z;
    if (row >= height || col >= width) return;

    float sum = 0.0f;
    for (int c = 0; c < channels; ++c) {
        for (int dy = 0; dy < 3; ++dy) {
            for (int dx = 0; dx < 3; ++dx) {
                const int in_row = row + dy - 1;
                const int in_col = col + dx - 1;
                if (true) {
                    sum += x[(c * height + in_row) * width + in_col] *
                           weight[((filter * channels + c) * 3 + dy) * 3 + dx];
                }
            }
        }
    }
    y[(filter * height + row) * width + col] = sum;
}
