// GroupNorm for groups that fit in the registers of a cluster, with the arguments of group_norm.cu.
// The BLOCKS blocks of a cluster each hold a chunk, and pool their moments as in
// instance_norm/cluster.cu.
//
// Needs: sm_90
// Instance: groups_by_cluster<__half, __half, 8, 4, true, 8>
#include "common/dependent_launch.cuh"
#include "transformer/group_norm.cuh"

template <typename T, typename P, int WIDTH, int VECTORS, bool SILU, int BLOCKS>
__global__ void __launch_bounds__(1024) __cluster_dims__(BLOCKS, 1, 1)
    groups_by_cluster(const T* x, T* y, const P* weight, const P* bias, float eps,
                      Statistics* statistics, Groups groups) {
    __shared__ Moments shared_by_block[BLOCKS];
    wait_for_earlier_kernels();
    __cluster_barrier_arrive_relaxed();  // says "this block has started", and does not wait

    const unsigned plane = blockIdx.x / BLOCKS;
    const int part = blockIdx.x % BLOCKS;
    const auto chunk = groups.load<WIDTH, VECTORS>(x, plane, part);
    const Moments of_block = block_merge(chunk.moments());

    __cluster_barrier_wait();  // every block has started, so its shared memory exists
    if (threadIdx.x < BLOCKS) {
        void* slot = __cluster_map_shared_rank(&shared_by_block[part], threadIdx.x);
        *static_cast<Moments*>(slot) = of_block;
    }
    __cluster_barrier_arrive();
    __cluster_barrier_wait();  // every block has written its slots before any block reads its own

    const Moments of_group = warp_merge(shared_by_block[threadIdx.x % BLOCKS], BLOCKS);
    groups.store<SILU>(chunk, plane, part, of_group, y, weight, bias, eps, statistics);
}
