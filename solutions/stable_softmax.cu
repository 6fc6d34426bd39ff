// y = softmax of each row of x, both [rows, columns]. A block is one warp, and owns one row.
//
// Subtracting the row's top changes no ratio, makes the largest weight 1, and so keeps the total
// between 1 and `columns`. The top starts at -inf, the identity of a maximum, and all lanes must
// agree on it, because their weights go into one sum.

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
    top = warp_max(top);

    float total = 0.0f;
    for (int j = threadIdx.x; j < columns; j += 32) total += expf(x[j] - top);
    total = warp_sum(total);

    for (int j = threadIdx.x; j < columns; j += 32) y[j] = expf(x[j] - top) / total;
}
