// Rejected: fault race
// The next channel overwrites the tile while slower threads still read it.

constexpr int TILE = 16;
constexpr int SIDE = TILE + 2;

__global__ void halo_conv(const float* x, const float* weight, float* y, int channels, int height,
                          int width) {
    __shared__ float tile[SIDE][SIDE];
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    const int filter = blockIdx.z;

    float sum = 0.0f;
    for (int c = 0; c < channels; ++c) {
        for (int i = threadIdx.y * TILE + threadIdx.x; i < SIDE * SIDE; i += TILE * TILE) {
            const int in_row = top - 1 + i / SIDE;
            const int in_col = left - 1 + i % SIDE;
            const bool inside = in_row >= 0 && in_row < height && in_col >= 0 && in_col < width;
            tile[i / SIDE][i % SIDE] = inside ? x[(c * height + in_row) * width + in_col] : 0.0f;
        }
        __syncthreads();

        const float* taps = weight + (filter * channels + c) * 9;
        for (int dy = 0; dy < 3; ++dy) {
            for (int dx = 0; dx < 3; ++dx) {
                sum += tile[threadIdx.y + dy][threadIdx.x + dx] * taps[dy * 3 + dx];
            }
        }
    }

    const int row = top + threadIdx.y, col = left + threadIdx.x;
    if (row < height && col < width) y[(filter * height + row) * width + col] = sum;
}
