// y = softmax of each row of x, both [rows, columns]. A block is one warp, and owns one row.
// A score of -inf is hidden, and gets 0. So does a whole row of them. Rows may have any length.
//
// A lane whose scores so far are all hidden, or that has none, has a top of -inf. Merging two such
// groups would compute -inf - -inf, and a NaN never leaves a sum, so merge returns an empty group.
// Only an empty row then ends with a total of 0: any visible score makes it at least 1.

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

__global__ void softmax(const float* x, float* y, int columns) {
    x += size_t(blockIdx.x) * columns;
    y += size_t(blockIdx.x) * columns;

    Partial mine = {-INFINITY, 0.0f};
    for (int j = threadIdx.x; j < columns; j += 32) mine = merge(mine, {x[j], 1.0f});
    const Partial row = warp_merge(mine);

    for (int j = threadIdx.x; j < columns; j += 32) {
        y[j] = row.total > 0.0f ? expf(x[j] - row.top) / row.total : 0.0f;
    }
}
