// Rejected: wrong values
// Both distances are taken from the old mean.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

struct Moments {
    float count;
    float mean;
    float m2;
};

__device__ Moments add_value(Moments group, float value) {
    const float count = group.count + 1.0f;
    const float distance = value - group.mean;
    const float mean = group.mean + distance / count;
    return {count, mean, group.m2 + distance * distance};
}

__device__ Moments merge(Moments a, Moments b) {
    const float count = a.count + b.count;
    if (count == 0.0f) return a;
    const float distance = b.mean - a.mean;
    const float share = b.count / count;
    const float m2 = a.m2 + b.m2 + distance * distance * a.count * share;
    return {count, a.mean + distance * share, m2};
}

__device__ Moments warp_merge(Moments mine) {
    for (int distance = 16; distance > 0; distance /= 2) {
        const Moments theirs = {__shfl_xor_sync(0xffffffff, mine.count, distance),
                                __shfl_xor_sync(0xffffffff, mine.mean, distance),
                                __shfl_xor_sync(0xffffffff, mine.m2, distance)};
        mine = merge(mine, theirs);
    }
    return mine;
}

__global__ void welford(const float* x, float* y, int size, float eps) {
    __shared__ Moments by_warp[WARPS];
    const size_t start = (size_t)blockIdx.x * size;

    Moments mine = {0.0f, 0.0f, 0.0f};
    for (int i = threadIdx.x; i < size; i += THREADS) mine = add_value(mine, x[start + i]);

    mine = warp_merge(mine);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = mine;
    __syncthreads();
    Moments plane = by_warp[0];
    for (int warp = 1; warp < WARPS; ++warp) plane = merge(plane, by_warp[warp]);

    const float scale = rsqrtf(plane.m2 / plane.count + eps);
    for (int i = threadIdx.x; i < size; i += THREADS) {
        y[start + i] = (x[start + i] - plane.mean) * scale;
    }
}
