// Rejected: wrong values
// The lanes weigh their scores on different scales.

__device__ float warp_max(float value) {
    for (int apart = 16; apart > 0; apart /= 2) {
        value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, apart));
    }
    return value;  // in every lane
}

__device__ float warp_sum(float value) {
    for (int apart = 16; apart > 0; apart /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, apart);
    }
    return value;  // in every lane
}

__global__ void softmax(const float* x, float* y, int columns) {
    x += size_t(blockIdx.x) * columns;
    y += size_t(blockIdx.x) * columns;

    float top = -INFINITY;
    for (int j = threadIdx.x; j < columns; j += 32) top = fmaxf(top, x[j]);

    float total = 0.0f;
    for (int j = threadIdx.x; j < columns; j += 32) total += expf(x[j] - top);
    total = warp_sum(total);

    for (int j = threadIdx.x; j < columns; j += 32) y[j] = expf(x[j] - top) / total;
}
