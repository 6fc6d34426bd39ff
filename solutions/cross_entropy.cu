// loss[i] = -log(softmax(x[i])[target[i]]). x is [rows, columns]; target and loss are [rows].
// A block of 256 threads owns one row. A score may be -inf, but never the target's.
//
// The loss needs only the row's partial: -log(exp(s - top) / total) = top - s + log(total). That
// form never computes the target's probability, which rounds to 0 when the model is badly wrong.
// The reduction has the usual two levels: shuffles within warps, shared memory between them.

// Stands for a group of scores: the highest, and the sum of exp(score - top) over the group.
struct Partial {
    float top, total;
};

__device__ Partial merge(Partial a, Partial b) {
    const float top = fmaxf(a.top, b.top);
    if (top == -INFINITY) return {top, 0.0f};  // both groups are empty
    return {top, a.total * expf(a.top - top) + b.total * expf(b.top - top)};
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

__global__ void cross_entropy(const float* x, const int* target, float* loss, int columns) {
    x += size_t(blockIdx.x) * columns;

    Partial mine = {-INFINITY, 0.0f};
    for (int j = threadIdx.x; j < columns; j += 256) mine = merge(mine, {x[j], 1.0f});
    mine = warp_merge(mine);

    __shared__ Partial of_warp[8];
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = mine;
    __syncthreads();  // every warp's partial is in place before they are merged

    if (threadIdx.x == 0) {
        Partial row = of_warp[0];
        for (int warp = 1; warp < 8; ++warp) row = merge(row, of_warp[warp]);
        loss[blockIdx.x] = row.top - x[target[blockIdx.x]] + logf(row.total);
    }
}
