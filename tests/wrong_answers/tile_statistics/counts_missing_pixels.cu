// Rejected: wrong values
// Divides by a full tile's size.

constexpr int TILE = 64;
constexpr int SLICE = 16;

__device__ float row_sum(float value) {
    for (int distance = 8; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    return value;
}

__device__ float2 tile_moments(const float values[4], int count) {
    float sum = 0.0f;
    for (int j = 0; j < 4; ++j) sum += values[j];
    const float mean = row_sum(sum) / TILE;

    float m2 = 0.0f;
    for (int j = 0; j < 4; ++j) {
        if (threadIdx.x + 16 * j < count) m2 += (values[j] - mean) * (values[j] - mean);
    }
    return make_float2(mean, row_sum(m2));
}

__device__ float patch_value(const float* x, int k, int pixel, int height, int width, int stride) {
    const int out_width = (width - 1) / stride + 1;
    const int c = k / 9, dy = k / 3 % 3, dx = k % 3;
    const int in_row = pixel / out_width * stride + dy - 1;
    const int in_col = pixel % out_width * stride + dx - 1;
    if (in_row < 0 || in_row >= height || in_col < 0 || in_col >= width) return 0.0f;
    return x[(c * height + in_row) * width + in_col];
}

__global__ void conv_statistics(const float* x, const float* weight, float* y, float* means,
                                float* m2s, int channels, int filters, int height, int width,
                                int stride) {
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
        const float2 moments = tile_moments(sums[i], min(TILE, pixels - blockIdx.x * TILE));
        if (tx == 0 && filter + 16 * i < filters) {
            means[(filter + 16 * i) * gridDim.x + blockIdx.x] = moments.x;
            m2s[(filter + 16 * i) * gridDim.x + blockIdx.x] = moments.y;
        }
    }
}
