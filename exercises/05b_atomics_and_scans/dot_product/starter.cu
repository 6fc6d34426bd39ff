// total[0] = a[0] * b[0] + ... + a[size - 1] * b[size - 1]. total[0] starts at 0.
// Launched with blocks of THREADS threads; their number has nothing to do with size.
// The values are right already. Budget: one atomic on global memory for each block.
constexpr int THREADS = 256;

// Every thread of the block passes in a value, and every thread gets the sum. Call it only once.
__device__ float block_sum(float value) {
    __shared__ float by_warp[THREADS / 32];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();  // every warp has written its slot before any thread reads them all
    float total = 0.0f;
    for (int warp = 0; warp < THREADS / 32; ++warp) total += by_warp[warp];
    return total;
}

__global__ void dot_product(const float* a, const float* b, float* total, int size) {
    // TODO: add up as much as you can before touching total.
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < size; i += gridDim.x * THREADS) {
        atomicAdd(total, a[i] * b[i]);
    }
}
