// Three levels, the cheapest first: a register in each thread, a reduction in each block, and only
// then an atomic between the blocks.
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
    float sum = 0.0f;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < size; i += gridDim.x * THREADS) {
        sum += a[i] * b[i];
    }
    // Every thread makes this call, since there is a barrier inside. Only one adds the result.
    const float of_block = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, of_block);
}
