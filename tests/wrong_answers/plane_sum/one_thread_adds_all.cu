// Rejected: over budget instructions
// Thread 0 adds all the slots while the others idle.
constexpr int THREADS = 256;

__global__ void plane_sum(const float* x, float* sums, int size) {
    __shared__ float partial[THREADS];
    const float* plane = x + (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    float sum = 0.0f;
    for (int i = t; i < size; i += THREADS) sum += plane[i];
    partial[t] = sum;
    __syncthreads();

    if (t == 0) {
        for (int i = 1; i < THREADS; ++i) sum += partial[i];
        sums[blockIdx.x] = sum;
    }
}
