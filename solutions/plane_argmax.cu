// Argmax is a reduction over (value, index) pairs. Only the rule for combining two of them is new.
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

struct Candidate {
    float value;
    int index;
};

// Ties go to the lower index, not to whichever is `a`: a reduction meets values out of order.
__device__ Candidate better(Candidate a, Candidate b) {
    const bool b_wins = b.value > a.value || (b.value == a.value && b.index < a.index);
    return b_wins ? b : a;
}

__global__ void plane_argmax(const float* x, int* best, int size) {
    __shared__ Candidate by_warp[WARPS];
    const float* plane = x + (size_t)blockIdx.x * size;

    // The identity must lose to every real candidate. Its index, past the end, makes it lose even
    // to a real -INFINITY.
    Candidate mine = {-INFINITY, size};
    for (int i = threadIdx.x; i < size; i += THREADS) mine = better(mine, {plane[i], i});

    for (int distance = 16; distance > 0; distance /= 2) {
        const Candidate theirs = {__shfl_xor_sync(0xffffffff, mine.value, distance),
                                  __shfl_xor_sync(0xffffffff, mine.index, distance)};
        mine = better(mine, theirs);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = mine;
    __syncthreads();  // every warp has written its slot before thread 0 reads them all

    if (threadIdx.x == 0) {
        for (int warp = 1; warp < WARPS; ++warp) mine = better(mine, by_warp[warp]);
        best[blockIdx.x] = mine.index;
    }
}
