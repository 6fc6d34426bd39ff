// How the lanes that share a row combine their results: within a warp, a block or a cluster.
// Every thread must make the call, and every lane gets the row's result, the same to the last bit.
#pragma once

#include "common/reduce.cuh"
#include "fusion/functions.cuh"

// `neutral(x)` is a value that can join a reduction of x and others without changing it.
struct Sum {
    template <typename T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return a + b;
    }
    template <typename T>
    __device__ __forceinline__ T neutral(T) const {
        return 0;
    }
};

struct Maximum {
    template <typename T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return maximum(a, b);
    }
    template <typename T>
    __device__ __forceinline__ T neutral(T x) const {
        return x;
    }
};

struct Minimum : Maximum {
    template <typename T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return minimum(a, b);
    }
};

// The online softmax: one lane's sum of exp(x - shift), where the shift follows the running
// maximum. The shift stays finite, or else a masked element would give exp(-inf + inf).
struct OnlineSum {
    static constexpr float LARGEST = 3.402823466e+38f;
    float shift = -LARGEST, sum = 0;

    // The running maximum already includes these values.
    template <int WIDTH>
    __device__ __forceinline__ void add(const float (&x)[WIDTH], float running_maximum) {
        const float next = fminf(fmaxf(running_maximum, shift), LARGEST);
        sum = below(next), shift = next;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) sum += quick_exp(x[k] - shift);
    }

    // The sum as if `other` had been the shift all along.
    __device__ __forceinline__ float below(float other) const {
        return sum * quick_exp(shift - other);
    }
};

// LANES neighbours within a warp. If that is no power of two, the warp's last lanes are spare.
template <int LANES, typename T, typename Combine>
__device__ __forceinline__ T reduce_lanes(T value, Combine combine) {
    if constexpr (WARP_SIZE % LANES == 0) {
#pragma unroll
        for (int distance = LANES / 2; distance > 0; distance /= 2) {
            value = combine(value, T(__shfl_xor_sync(ALL_LANES, value, distance)));
        }
        return value;
    } else {
        // A butterfly would cross into other rows. So the first lane collects, and tells the rest.
        const int lane = threadIdx.x % WARP_SIZE % LANES;
#pragma unroll
        for (int distance = 1; distance < LANES; distance *= 2) {
            const T other = __shfl_down_sync(ALL_LANES, value, distance);
            if (lane + distance < LANES) value = combine(value, other);
        }
        return __shfl_sync(ALL_LANES, value, threadIdx.x % WARP_SIZE - lane);
    }
}

// Every warp goes through all the warps' results, which saves a second barrier.
template <typename T, typename Combine, int WARPS>
__device__ __forceinline__ T reduce_warps(Combine combine, const T (&of_warp)[WARPS]) {
    T value = of_warp[0];
    if constexpr (WARPS <= 8) {
#pragma unroll
        for (int warp = 1; warp < WARPS; ++warp) value = combine(value, of_warp[warp]);
        return value;
    } else {
        value = combine.neutral(value);
#pragma unroll
        for (int first = 0; first < WARPS; first += WARP_SIZE) {
            const int warp = first + threadIdx.x % WARP_SIZE;
            if (warp < WARPS) value = combine(value, of_warp[warp]);
        }
        return reduce_lanes<WARP_SIZE>(value, combine);
    }
}

// Each reduction of a kernel brings its own shared memory, so one barrier is enough.
template <typename T, typename Combine, int WARPS>
__device__ __forceinline__ T reduce_block(T value, Combine combine, T (&of_warp)[WARPS]) {
    value = reduce_lanes<WARP_SIZE>(value, combine);
    if (threadIdx.x % WARP_SIZE == 0) of_warp[threadIdx.x / WARP_SIZE] = value;
    __syncthreads();  // every warp has written its result
    return reduce_warps(combine, of_warp);
}

// Neighbouring threads have different rows, so a row's lanes are in different warps.
template <int LANES, int ROWS, typename T, typename Combine>
__device__ __forceinline__ T reduce_interleaved(T value, Combine combine) {
    if constexpr (LANES > 1) {
        __shared__ T of_lane[LANES][ROWS], of_row[ROWS];
        const int lane = threadIdx.x / ROWS, row = threadIdx.x % ROWS;
        of_lane[lane][row] = value;
        __syncthreads();  // every lane has written its result
        if (lane == 0) {
#pragma unroll 16
            for (int other = 1; other < LANES; ++other) value = combine(value, of_lane[other][row]);
            of_row[row] = value;
        }
        __syncthreads();  // the rows' results are there, and the next call may overwrite the lanes'
        value = of_row[row];
    }
    return value;
}

// Adds up, column by column, what the block's ROWS groups of lanes hold.
template <int ROWS, int LANES, typename T, int VECTORS, int WIDTH>
__device__ __forceinline__ void sum_over_rows(T (&sums)[VECTORS][WIDTH]) {
#pragma unroll
    for (int i = 0; i < VECTORS * WIDTH; ++i) {
        T& sum = sums[i / WIDTH][i % WIDTH];
        sum = reduce_interleaved<ROWS, LANES>(sum, Sum());
    }
}

#if __CUDA_ARCH__ >= 900
// Each warp writes its result into the shared memory of all BLOCKS blocks, which must have started.
template <int BLOCKS, typename T, typename Combine, int WARPS>
__device__ __forceinline__ T reduce_cluster(T value, Combine combine, T (&of_warp)[WARPS]) {
    value = reduce_lanes<WARP_SIZE>(value, combine);
    const int warp = blockIdx.x % BLOCKS * (WARPS / BLOCKS) + threadIdx.x / WARP_SIZE;
    const int block = threadIdx.x % WARP_SIZE;
    if (block < BLOCKS) *static_cast<T*>(__cluster_map_shared_rank(&of_warp[warp], block)) = value;
    __cluster_barrier_arrive();
    __cluster_barrier_wait();  // every warp of the cluster has written its result
    return reduce_warps(combine, of_warp);
}
#endif
