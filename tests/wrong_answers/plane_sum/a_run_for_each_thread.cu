// Rejected: over budget sectors
// Each thread takes a run of neighbouring values, so a warp's loads lie far apart.
constexpr int THREADS = 256;

__global__ void plane_sum(const float* x, float* sums, int size) {
    __shared__ float partial[THREADS];
    const float* plane = x + (size_t)blockIdx.x * size;
    const int t = threadIdx.x;

    float sum = 0.0f;
    const int run = (size + THREADS - 1) / THREADS;
    for (int i = t * run; i < min(size, (t + 1) * run); ++i) sum += plane[i];
    partial[t] = sum;
    __syncthreads();

    for (int half = THREADS / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }

    if (t == 0) sums[blockIdx.x] = partial[0];
}
