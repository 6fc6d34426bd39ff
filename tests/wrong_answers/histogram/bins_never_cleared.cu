// Rejected: fault uninitialized
// Shared memory does not start at zero.
constexpr int BINS = 256;

__global__ void histogram(const unsigned char* pixels, int* counts, int size) {
    __shared__ int block_counts[BINS];

    __syncthreads();

    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
        atomicAdd(&block_counts[pixels[i]], 1);
    }
    __syncthreads();

    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        atomicAdd(&counts[bin], block_counts[bin]);
    }
}
