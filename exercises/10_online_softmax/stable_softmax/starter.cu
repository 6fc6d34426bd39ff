// y = softmax of each row of x, both [rows, columns]. A block is one warp, and owns one row.
// TODO: this is right only for scores near 0. Make it right for any finite scores.

__device__ float warp_sum(float value) {
    for (int apart = 16; apart > 0; apart /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, apart);
    }
    return value;  // in every lane
}

__global__ void softmax(const float* x, float* y, int columns) {
    x += size_t(blockIdx.x) * columns;
    y += size_t(blockIdx.x) * columns;

    float total = 0.0f;
    for (int j = threadIdx.x; j < columns; j += 32) total += expf(x[j]);
    total = warp_sum(total);

    for (int j = threadIdx.x; j < columns; j += 32) y[j] = expf(x[j]) / total;
}
