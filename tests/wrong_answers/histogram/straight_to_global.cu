// Rejected: over budget atomics
// Right, but every pixel is an atomic on global memory.
constexpr int BINS = 256;

__global__ void histogram(const unsigned char* pixels, int* counts, int size) {
    __shared__ int block_counts[BINS];

    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) block_counts[bin] = 0;
    __syncthreads();

    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
        atomicAdd(&counts[pixels[i]], 1);
    }
    __syncthreads();

    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        atomicAdd(&counts[bin], block_counts[bin]);
    }
}
