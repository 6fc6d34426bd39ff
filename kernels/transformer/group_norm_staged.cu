// GroupNorm, with or without SiLU, for contiguous groups that fit in shared memory. x is read once.
//
//   x, y          [batch * groups, size], where size = a group's channels * pixels
//   weight, bias  [channels], or null
//
// These are the kernels of instance_norm/staged.cu, with a group for a plane.
//
// Instance: staged_groups<__half, __half, true, 1>
// Instance: groups_together<float, float, true>
#include "common/dependent_launch.cuh"
#include "instance_norm/cluster.cuh"
#include "instance_norm/cooperative.cuh"
#include "instance_norm/staged.cuh"
#include "transformer/group_norm.cuh"

template <bool SILU, typename T, typename P>
__device__ __forceinline__ void store_group(const StagedPlane<T>& staged, unsigned plane, int part,
                                            Moments of_group, T* y, const P* weight, const P* bias,
                                            float eps, Statistics* statistics, Groups groups) {
    constexpr int WIDTH = StagedPlane<T>::WIDTH;
    if (part == 0 && threadIdx.x == 0) {
        statistics[plane] = statistics_of(of_group, staged.pivot, eps);
    }
    const unsigned first = staged.body.first * WIDTH - staged.start;
#pragma unroll 4
    for (int v = 0; v < staged.body.vectors; ++v) {
        const unsigned at = first + v * staged.body.stride * WIDTH;
        const VectorAffine affine = groups.affine(plane, at, weight, bias);
        staged.body.store(reinterpret_cast<Pack<T>*>(y), v, [&](int i, float value) {
            return affine.finish<SILU>(i, value - staged.pivot, of_group, eps);
        });
    }
    if (RAGGED && staged.holds_loose) {
        const VectorAffine own = groups.affine(plane, staged.loose_at - staged.start, weight, bias);
        y[staged.loose_at] = from_float<T>(own.finish<SILU>(0, staged.loose_value, of_group, eps));
    }
}

template <typename T, typename P, bool SILU, int BLOCKS>
__global__ void __launch_bounds__(1024) CLUSTER_OF(BLOCKS)
    staged_groups(const T* x, T* y, const P* weight, const P* bias, float eps,
                  Statistics* statistics, Groups groups) {
    __shared__ Moments shared_by_warp[WARP_SIZE];
    wait_for_earlier_kernels();
    const unsigned plane = blockIdx.x / BLOCKS;
    const int part = blockIdx.x % BLOCKS, size = groups.size<StagedPlane<T>::WIDTH>();
    const StagedPlane<T> staged(x, plane, size, part, BLOCKS);
    const Moments of_group = cluster_merge<BLOCKS>(
        block_merge(staged.moments()), shared_by_warp + threadIdx.x / WARP_SIZE, WARP_SIZE);
    store_group<SILU>(staged, plane, part, of_group, y, weight, bias, eps, statistics, groups);
    leave_cluster<BLOCKS>();
}

template <typename T, typename P, bool SILU>
__global__ void __launch_bounds__(1024)
    groups_together(const T* x, T* y, const P* weight, const P* bias, float eps,
                    Statistics* statistics, Groups groups, int planes, int parts, Moments* partials,
                    int* arrived) {
    const int part = blockIdx.x % parts, size = groups.size<StagedPlane<T>::WIDTH>();
    for (int plane = blockIdx.x / parts; plane < planes; plane += gridDim.x / parts) {
        const StagedPlane<T> staged(x, plane, size, part, parts);
        const Moments of_group =
            grid_merge(block_merge(staged.moments()), plane, part, parts, partials, arrived);
        store_group<SILU>(staged, plane, part, of_group, y, weight, bias, eps, statistics, groups);
    }
}
