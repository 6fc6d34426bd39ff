// GroupNorm, with or without SiLU, for contiguous tensors.
//
//   x, y          [batch * groups, size], where size = a group's channels * pixels
//   weight, bias  [channels], or null
//
// A group's channels are neighbours in memory, so a group is what instance norm calls a plane, and
// each kernel here shares out the work as its namesake in kernels/instance_norm/ does. Only the
// last step differs: the weight changes along the way.
//
// Instance: groups_by_block<__half, __half, 8, 4, true>
// Instance: groups_in_chunks<__nv_bfloat16, float, 8, 4, false>
#include "common/dependent_launch.cuh"
#include "transformer/group_norm.cuh"

template <typename T, typename P, int WIDTH, int VECTORS, bool SILU>
__global__ void __launch_bounds__(1024)
    groups_by_block(const T* x, T* y, const P* weight, const P* bias, float eps,
                    Statistics* statistics, Groups groups) {
    wait_for_earlier_kernels();
    const auto chunk = groups.load<WIDTH, VECTORS>(x, blockIdx.x, 0);
    groups.store<SILU>(chunk, blockIdx.x, 0, block_merge(chunk.moments()), y, weight, bias, eps,
                       statistics);
}

// Follows measure_parts of instance_norm/split.cu, backwards: what that read last may be in L2
// still.
template <typename T, typename P, int WIDTH, int VECTORS, bool SILU>
__global__ void __launch_bounds__(1024)
    groups_in_chunks(const T* x, T* y, const P* weight, const P* bias, float eps,
                     Statistics* statistics, Groups groups, const Moments* partials, int parts,
                     FastDivmod chunks) {
    wait_for_earlier_kernels();
    unsigned plane = gridDim.x - 1 - blockIdx.x;
    const int index = chunks.divmod(plane);
    const Moments* plane_partials = partials + static_cast<int64_t>(plane) * parts;
    const Moments of_part = threadIdx.x < parts ? plane_partials[threadIdx.x] : Moments{};
    const auto chunk = groups.load<WIDTH, VECTORS>(x, plane, index);
    groups.store<SILU>(chunk, plane, index, block_merge(of_part), y, weight, bias, eps, statistics);
}
