// Rejected: fault out-of-bounds
// Reads the padding as if it were stored.

constexpr int TILE = 64;
constexpr int SLICE = 16;

__device__ float patch_value(const float* x, int k, int pixel, int height, int width, int stride) {
    const int out_width = (width - 1) / stride + 1;
    const int c = k / 9, dy = k / 3 % 3, dx = k % 3;
    const int in_row = pixel / out_width * stride + dy - 1;
    const int in_col = pixel % out_width * stride + dx - 1;
    return x[(c * height + in_row) * width + in_col];
}

__global__ void implicit_gemm(const float* x, const float* weight, float* y, int channels,
                              int filters, int height, int width, int stride) {
    __shared__ float weights[TILE][SLICE];
    __shared__ float patches[SLICE][TILE];
    const int depth = channels * 9;
    const int pixels = ((height - 1) / stride + 1) * ((width - 1) / stride + 1);
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int filter = blockIdx.y * TILE + ty, pixel = blockIdx.x * TILE + tx;

    float sums[4][4] = {};
    for (int start = 0; start < depth; start += SLICE) {
        for (int n = 0; n < TILE; n += 16) {
            const bool has_weight = filter + n < filters && start + tx < depth;
            weights[ty + n][tx] = has_weight ? weight[(filter + n) * depth + start + tx] : 0.0f;
            const bool has_patch = pixel + n < pixels && start + ty < depth;
            patches[ty][tx + n] =
                has_patch ? patch_value(x, start + ty, pixel + n, height, width, stride) : 0.0f;
        }
        __syncthreads();

        for (int k = 0; k < SLICE; ++k) {
            for (int i = 0; i < 4; ++i) {
                for (int j = 0; j < 4; ++j) {
                    sums[i][j] += weights[ty + 16 * i][k] * patches[k][tx + 16 * j];
                }
            }
        }
        __syncthreads();
    }

    for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) {
            if (filter + 16 * i < filters && pixel + 16 * j < pixels) {
                y[(filter + 16 * i) * pixels + pixel + 16 * j] = sums[i][j];
            }
        }
    }
}
