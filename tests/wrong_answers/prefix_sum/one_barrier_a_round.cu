// Rejected: fault race
// A thread changes its slot while another is reading it.
constexpr int THREADS = 256;

__global__ void prefix_sum(const int* x, int* y, int size) {
    __shared__ int sums[THREADS];
    const size_t start = (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    sums[t] = t < size ? x[start + t] : 0;
    __syncthreads();

    for (int distance = 1; distance < THREADS; distance *= 2) {
        const int from_the_left = t >= distance ? sums[t - distance] : 0;
        sums[t] += from_the_left;
        __syncthreads();
    }

    if (t < size) y[start + t] = sums[t];
}
