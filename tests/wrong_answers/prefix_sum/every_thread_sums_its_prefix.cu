// Rejected: over budget instructions
// Right, but the last thread adds the whole row.
constexpr int THREADS = 256;

__global__ void prefix_sum(const int* x, int* y, int size) {
    __shared__ int sums[THREADS];
    const size_t start = (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    sums[t] = t < size ? x[start + t] : 0;
    __syncthreads();

    int sum = 0;
    for (int i = 0; i <= t; ++i) sum += sums[i];
    if (t < size) y[start + t] = sum;
}
