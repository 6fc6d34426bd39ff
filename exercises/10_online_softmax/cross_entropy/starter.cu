// loss[i] = -log(softmax(x[i])[target[i]]). x is [rows, columns]; target and loss are [rows].
// A block of 256 threads owns one row. A score may be -inf, but never the target's.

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

    // TODO: read the row once, with all eight warps, and write loss[blockIdx.x].
}
