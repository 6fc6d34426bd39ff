// Working across a *cluster*: a few blocks that run at the same time, share a barrier, and can
// reach each other's shared memory. Clusters need sm_90. With BLOCKS = 1 there is no cluster.
#pragma once

#include "common/welford.cuh"

#if __CUDA_ARCH__ >= 900
#define CLUSTER_OF(blocks) __cluster_dims__(blocks, 1, 1)
#else
#define CLUSTER_OF(blocks)
#endif

// A block's shared memory exists once it has started. This waits until all have.
template <int BLOCKS>
__device__ __forceinline__ void enter_cluster() {
#if __CUDA_ARCH__ >= 900
    if constexpr (BLOCKS > 1) {
        __cluster_barrier_arrive_relaxed();
        __cluster_barrier_wait();
    }
#endif
}

// __syncthreads for the whole cluster.
template <int BLOCKS>
__device__ __forceinline__ void cluster_sync() {
#if __CUDA_ARCH__ >= 900
    if constexpr (BLOCKS > 1) {
        __cluster_barrier_arrive();
        __cluster_barrier_wait();
        return;
    }
#endif
    __syncthreads();
}

// The same place in the shared memory of another block of the cluster, which must have started.
template <int BLOCKS, typename Value>
__device__ __forceinline__ Value* in_block(Value* shared, int block) {
#if __CUDA_ARCH__ >= 900
    if constexpr (BLOCKS > 1) return static_cast<Value*>(__cluster_map_shared_rank(shared, block));
#endif
    return shared;
}

// Each subwarp of `lanes` brings its block's moments of one plane, and a place for them in shared
// memory. It gets those of the whole cluster. Every thread must call, and later leave_cluster.
template <int BLOCKS>
__device__ __forceinline__ Moments cluster_merge(Moments of_block, Moments* shared, int lanes) {
#if __CUDA_ARCH__ >= 900
    if constexpr (BLOCKS > 1) {
        const int lane = threadIdx.x & (lanes - 1);
        if (lane == 0) *shared = of_block;
        cluster_sync<BLOCKS>();  // every block has written its moments before any reads them

        const Moments mine = merge_every<2>(
            lane, lanes, BLOCKS, [&](int block) { return *in_block<BLOCKS>(shared, block); });
        __cluster_barrier_arrive();  // says "this block has read them", and does not wait
        return warp_merge(mine, lanes);
    }
#endif
    return of_block;
}

// A block's shared memory goes when it ends, so it must outlast the others' reads.
template <int BLOCKS>
__device__ __forceinline__ void leave_cluster() {
#if __CUDA_ARCH__ >= 900
    if constexpr (BLOCKS > 1) __cluster_barrier_wait();
#endif
}
