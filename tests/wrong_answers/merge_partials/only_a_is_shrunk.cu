// Rejected: wrong values
// Right only when b has the higher top.

// Stands for a group of scores: the highest, and the sum of exp(score - top) over the group.
struct Partial {
    float top, total;
};

__device__ Partial merge(Partial a, Partial b) {
    const float top = fmaxf(a.top, b.top);
    return {top, a.total * expf(a.top - top) + b.total};
}

// Gives every lane the merge of all 32 lanes' partials.
__device__ Partial warp_merge(Partial mine) {
    for (int apart = 16; apart > 0; apart /= 2) {
        const Partial other = {__shfl_xor_sync(0xffffffff, mine.top, apart),
                               __shfl_xor_sync(0xffffffff, mine.total, apart)};
        mine = merge(mine, other);
    }
    return mine;
}

__global__ void softmax(const float* x, float* y, int columns) {
    x += size_t(blockIdx.x) * columns;
    y += size_t(blockIdx.x) * columns;

    Partial mine = {-INFINITY, 0.0f};
    for (int j = threadIdx.x; j < columns; j += 32) mine = merge(mine, {x[j], 1.0f});
    const Partial row = warp_merge(mine);

    for (int j = threadIdx.x; j < columns; j += 32) y[j] = expf(x[j] - row.top) / row.total;
}
