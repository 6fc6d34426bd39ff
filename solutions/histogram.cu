// Each block counts into a private histogram in shared memory, and adds it to the real one once.
constexpr int BINS = 256;

__global__ void histogram(const unsigned char* pixels, int* counts, int size) {
    __shared__ int block_counts[BINS];

    // A loop, because a block may have fewer threads than there are bins, or more.
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) block_counts[bin] = 0;
    __syncthreads();  // every bin is cleared before any thread counts into it

    // Still atomic: two threads of this block may meet the same value.
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
        atomicAdd(&block_counts[pixels[i]], 1);
    }
    __syncthreads();  // every pixel is counted before any bin is read

    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        atomicAdd(&counts[bin], block_counts[bin]);
    }
}
