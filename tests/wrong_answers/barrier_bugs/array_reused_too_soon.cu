// Rejected: fault race
// The second call overwrites the total while other threads may still be reading it.
constexpr int THREADS = 256;

__device__ float block_sum(float value) {
    __shared__ float partial[THREADS];
    const int t = threadIdx.x;
    partial[t] = value;
    __syncthreads();
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }
    const float total = partial[0];
    return total;
}

__global__ void normalize(const float* x, float* y, int size, float eps) {
    const size_t start = (size_t)blockIdx.x * size;

    float sum = 0.0f;
    for (int i = threadIdx.x; i < size; i += THREADS) sum += x[start + i];
    const float mean = block_sum(sum) / size;

    float squares = 0.0f;
    for (int i = threadIdx.x; i < size; i += THREADS) {
        const float distance = x[start + i] - mean;
        squares += distance * distance;
    }
    const float scale = rsqrtf(block_sum(squares) / size + eps);

    for (int i = threadIdx.x; i < size; i += THREADS) y[start + i] = (x[start + i] - mean) * scale;
}
