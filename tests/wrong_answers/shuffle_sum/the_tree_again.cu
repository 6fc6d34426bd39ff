// Rejected: over budget barriers
// Right, but with a barrier after every round.
constexpr int THREADS = 256;

__global__ void shuffle_sum(const float* x, float* sums, int size) {
    __shared__ float partial[THREADS];
    const float* plane = x + (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    float sum = 0.0f;
    for (int i = t; i < size; i += THREADS) sum += plane[i];
    partial[t] = sum;
    __syncthreads();

    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }

    if (t == 0) sums[blockIdx.x] = partial[0];
}
