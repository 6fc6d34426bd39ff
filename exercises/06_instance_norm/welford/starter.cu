// Instance norm that reads x only twice, and stays accurate when the mean dwarfs the spread.
//   x, y  [planes, size], for any size from 1 up
// Launched with one block of THREADS threads for each plane. The kernel itself is finished.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

struct Moments {
    float count;
    float mean;
    float m2;  // the sum of squared distances from the mean
};

// The moments of a group with one more value in it.
__device__ Moments add_value(Moments group, float value) {
    // TODO: Welford's update.
    return group;
}

// The moments of two groups taken together. Either may be empty, or both.
__device__ Moments merge(Moments a, Moments b) {
    // TODO: Chan's rule.
    return a;
}

// All 32 lanes of a warp pass in a group, and each gets the moments of them all.
__device__ Moments warp_merge(Moments mine) {
    // TODO: like warp_sum. A shuffle moves one float, so a Moments takes three.
    return mine;
}

__global__ void welford(const float* x, float* y, int size, float eps) {
    __shared__ Moments by_warp[WARPS];
    const size_t start = (size_t)blockIdx.x * size;

    Moments mine = {0.0f, 0.0f, 0.0f};
    for (int i = threadIdx.x; i < size; i += THREADS) mine = add_value(mine, x[start + i]);

    mine = warp_merge(mine);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = mine;
    __syncthreads();  // every warp has written its slot before any thread reads them all
    Moments plane = by_warp[0];
    for (int warp = 1; warp < WARPS; ++warp) plane = merge(plane, by_warp[warp]);

    const float scale = rsqrtf(plane.m2 / plane.count + eps);
    for (int i = threadIdx.x; i < size; i += THREADS) {
        y[start + i] = (x[start + i] - plane.mean) * scale;
    }
}
