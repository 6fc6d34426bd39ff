// Rejected: wrong values
// 0 is the identity of a sum, but it beats every negative value.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

struct Candidate {
    float value;
    int index;
};

__device__ Candidate better(Candidate a, Candidate b) {
    const bool b_wins = b.value > a.value || (b.value == a.value && b.index < a.index);
    return b_wins ? b : a;
}

__global__ void plane_argmax(const float* x, int* best, int size) {
    __shared__ Candidate by_warp[WARPS];
    const float* plane = x + (size_t)blockIdx.x * size;

    Candidate mine = {0.0f, 0};
    for (int i = threadIdx.x; i < size; i += THREADS) mine = better(mine, {plane[i], i});

    for (int distance = 16; distance > 0; distance /= 2) {
        const Candidate theirs = {__shfl_xor_sync(0xffffffff, mine.value, distance),
                                  __shfl_xor_sync(0xffffffff, mine.index, distance)};
        mine = better(mine, theirs);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = mine;
    __syncthreads();

    if (threadIdx.x == 0) {
        for (int warp = 1; warp < WARPS; ++warp) mine = better(mine, by_warp[warp]);
        best[blockIdx.x] = mine.index;
    }
}
