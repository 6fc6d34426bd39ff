// Instance norm that reads each value once, 16 bytes at a time, and keeps it in a register.
//   x, y  [planes, size], where size is a multiple of 4, from 4 up to 8192
// Launched with one block of THREADS threads for each plane. The mean may dwarf the spread.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;
constexpr int PACKS = 8;  // 256 threads * 8 packs * 4 values = 8192

// Every thread of the block passes in a value, and every thread gets the sum of them all.
__device__ float block_sum(float value) {
    __shared__ float by_warp[WARPS];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();  // every warp has written its slot before any thread reads them all
    float total = 0.0f;
    for (int warp = 0; warp < WARPS; ++warp) total += by_warp[warp];
    __syncthreads();  // every thread has read the slots before the next call overwrites them
    return total;
}

__global__ void read_once(const float4* x, float4* y, int size, float eps) {
    const int packs = size / 4;  // float4s in a plane
    const size_t start = (size_t)blockIdx.x * packs;

    // TODO: load this thread's packs, find the mean and then the variance, and store the result.
}
