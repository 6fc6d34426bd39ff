// Rejected: wrong values
// All 256 threads add the whole block's sum.
constexpr int THREADS = 256;

__device__ float block_sum(float value) {
    __shared__ float by_warp[THREADS / 32];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    float total = 0.0f;
    for (int warp = 0; warp < THREADS / 32; ++warp) total += by_warp[warp];
    return total;
}

__global__ void dot_product(const float* a, const float* b, float* total, int size) {
    float sum = 0.0f;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < size; i += gridDim.x * THREADS) {
        sum += a[i] * b[i];
    }
    const float of_block = block_sum(sum);
    atomicAdd(total, of_block);
}
