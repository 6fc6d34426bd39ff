// Rejected: over budget
// Sends the raw convolution through memory.

#define _CG_LIMIT_INCLUDED_DEPENDENCIES  // without libcu++, it compiles ten times as fast
#include <cooperative_groups.h>

constexpr int TILE = 256;

__device__ float convolve(const float* x, const float* taps, int pixel, int channels, int height,
                          int width) {
    float sum = 0.0f;
    for (int k = 0; k < channels * 9; ++k) {
        const int row = pixel / width + k / 3 % 3 - 1, col = pixel % width + k % 3 - 1;
        if (row >= 0 && row < height && col >= 0 && col < width) {
            sum += x[(k / 9 * height + row) * width + col] * taps[k];
        }
    }
    return sum;
}

__device__ float block_sum(float value) {
    __shared__ float by_warp[TILE / 32];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    float total = 0.0f;
    for (int warp = 0; warp < TILE / 32; ++warp) total += by_warp[warp];
    __syncthreads();
    return total;
}

__global__ void one_launch(const float* x, const float* weight, float* y, float* means, float* m2s,
                           int channels, int height, int width) {
    const int pixels = height * width, tiles = gridDim.x;
    const int filter = blockIdx.y, pixel = blockIdx.x * TILE + threadIdx.x;
    const bool exists = pixel < pixels;
    const float value =
        exists ? convolve(x, weight + filter * channels * 9, pixel, channels, height, width) : 0.0f;

    const float tile_mean = block_sum(value) / min(TILE, pixels - blockIdx.x * TILE);
    const float distance = exists ? value - tile_mean : 0.0f;
    const float tile_m2 = block_sum(distance * distance);
    if (threadIdx.x == 0) {
        means[filter * tiles + blockIdx.x] = tile_mean;
        m2s[filter * tiles + blockIdx.x] = tile_m2;
    }
    if (exists) y[filter * pixels + pixel] = value;
    cooperative_groups::this_grid().sync();

    float count = 0.0f, mean = 0.0f, m2 = 0.0f;
    for (int tile = 0; tile < tiles; ++tile) {
        const float added = min(TILE, pixels - tile * TILE);
        const float gap = means[filter * tiles + tile] - mean;
        const float share = added / (count + added);
        mean += gap * share;
        m2 += m2s[filter * tiles + tile] + gap * gap * count * share;
        count += added;
    }
    if (exists)
        y[filter * pixels + pixel] =
            fmaxf((y[filter * pixels + pixel] - mean) * rsqrtf(m2 / count + 1e-5f), 0.0f);
}
