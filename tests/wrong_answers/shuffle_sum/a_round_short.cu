// Rejected: wrong values
// The loop stops before neighbouring lanes have swapped.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 1; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    return value;
}

__global__ void shuffle_sum(const float* x, float* sums, int size) {
    __shared__ float by_warp[WARPS];
    const float* plane = x + (size_t)blockIdx.x * size;
    const int lane = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;

    float sum = 0.0f;
    for (int i = threadIdx.x; i < size; i += THREADS) sum += plane[i];

    sum = warp_sum(sum);
    if (lane == 0) by_warp[warp] = sum;
    __syncthreads();

    if (warp == 0) {
        const float total = warp_sum(lane < WARPS ? by_warp[lane] : 0.0f);
        if (lane == 0) sums[blockIdx.x] = total;
    }
}
