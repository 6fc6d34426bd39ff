// Threads that combine their values: trees, shuffles, votes and atomics. Blocks of 256 threads.
constexpr int THREADS = 256;
constexpr unsigned ALL_LANES = 0xffffffff;

// sums[block] = the sum of the block's values. The interleaved tree has bank conflicts.
template <bool INTERLEAVED>
__global__ void tree_sum(const float* x, float* sums) {
    __shared__ float partial[THREADS];
    const int t = threadIdx.x;
    partial[t] = x[blockIdx.x * THREADS + t];
    __syncthreads();  // every slot is written before the first round reads it
#pragma unroll 1
    for (int step = 1; step < THREADS; step *= 2) {
        const int pairs = THREADS / (2 * step);
        const int mine = INTERLEAVED ? 2 * step * t : t;
        if (t < pairs) partial[mine] += partial[mine + (INTERLEAVED ? step : pairs)];
        __syncthreads();  // this round is written before the next reads it
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

// Row k of y gets the k-th way in which a warp's lanes exchange values.
__global__ void shuffles_and_votes(const int* x, int* y, int n) {
    const int i = blockIdx.x * THREADS + threadIdx.x;
    const int v = x[i];
    const int results[] = {
        __shfl_sync(ALL_LANES, v, v & 31),    __shfl_sync(ALL_LANES, v, 11, 8),
        __shfl_up_sync(ALL_LANES, v, 3),      __shfl_up_sync(ALL_LANES, v, 5, 16),
        __shfl_down_sync(ALL_LANES, v, 7),    __shfl_down_sync(ALL_LANES, v, 2, 4),
        __shfl_xor_sync(ALL_LANES, v, 21),    __shfl_xor_sync(ALL_LANES, v, 9, 8),
        int(__ballot_sync(ALL_LANES, v & 1)), __any_sync(ALL_LANES, v % 37 == 0),
        __all_sync(ALL_LANES, v % 37 != 0),   int(__match_any_sync(ALL_LANES, v & 7)),
        __syncthreads_count(v & 2),
    };
    for (int k = 0; k < 13; ++k) y[k * n + i] = results[k];
}

// y = the running sum of x within each warp.
__global__ void warp_scan(const float* x, float* y) {
    const int i = blockIdx.x * THREADS + threadIdx.x;
    float sum = x[i];
    for (int distance = 1; distance < 32; distance *= 2) {
        const float earlier = __shfl_up_sync(ALL_LANES, sum, distance);
        if (threadIdx.x % 32 >= distance) sum += earlier;
    }
    y[i] = sum;
}

// Counts the low bytes of x, first in shared memory and then in global memory.
__global__ void histogram(const int* x, int* counts, int n) {
    __shared__ int mine[THREADS];
    mine[threadIdx.x] = 0;
    __syncthreads();  // the bins are cleared before anyone counts
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS) {
        atomicAdd(&mine[x[i] & 255], 1);
    }
    __syncthreads();  // the counts are final before they are read
    atomicAdd(&counts[threadIdx.x], mine[threadIdx.x]);
}

// Atomics whose final result does not depend on their order. Row k of y has 32 cells.
__global__ void atomics(const int* x, int* y, float* sums) {
    const int v = x[blockIdx.x * THREADS + threadIdx.x];
    int* cell = y + (v & 31);
    atomicAdd(cell, v);
    atomicMax(cell + 32, v);
    atomicMin(cell + 64, v);
    atomicOr(cell + 96, v);
    atomicXor(cell + 128, v);
    atomicInc(reinterpret_cast<unsigned*>(cell + 160), 4);
    atomicCAS(cell + 192, 0, v & 31);
    atomicAdd(sums + (v & 31), float(v % 1000));  // small whole numbers, so that no sum rounds
}

// The block that finishes last adds up the first value of every block.
__global__ void last_block(const float* x, volatile float* partials, unsigned* finished, float* y) {
    if (threadIdx.x != 0) return;
    partials[blockIdx.x] = x[blockIdx.x * THREADS];
    __threadfence();  // the partial is visible before the counter says so
    if (atomicAdd(finished, 1) != gridDim.x - 1) return;
    __threadfence();  // and is read only after the counter
    float sum = 0.0f;
    for (int block = 0; block < gridDim.x; ++block) sum += partials[block];
    *y = sum;
}
