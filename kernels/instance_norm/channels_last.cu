// Instance norm for channels_last tensors, in which a pixel's channels are neighbours in memory.
//
//   x, y          [batch, pixels, channels]
//   partials      [batch, channels, parts * copies]
//   weight, bias  [channels], or null
//
// A block that took one plane would use a single value of every sector that it loads. So a block
// takes a *tile* (tile.cuh): a slab of neighbouring channels, over one of `parts` runs of pixels.
//
// normalize_slabs does everything in one launch, with the BLOCKS parts of a slab in one cluster.
// What its registers do not hold, it reads again, soon enough to find it in a cache. With more
// parts, measure_tiles writes the partials and normalize_tiles merges them, as in split.cu.
//
// Instance: normalize_slabs<float, float, 1, 1>
// Instance: measure_tiles<__half, 8>
// Instance: normalize_tiles<__half, float, 8>
#include "common/dependent_launch.cuh"
#include "instance_norm/cluster.cuh"
#include "instance_norm/tile_norm.cuh"

template <typename T, typename P, int WIDTH, int BLOCKS>
__global__ void __launch_bounds__(TILE_THREADS, RESIDENT_BLOCKS) CLUSTER_OF(BLOCKS)
    normalize_slabs(const Pack<T, WIDTH>* x, Pack<T, WIDTH>* y, const P* weight, const P* bias,
                    float eps, Tiling tiling) {
    __shared__ Moments shared_by_subwarp[BLOCKS > 1 ? TILE_THREADS : 1];
    NormTile<T, WIDTH> tile(x, tiling, blockIdx.x, MEASURE);
    const Affine affine = load_affine(weight, bias, tile.channel(tile.subwarp_slot()));
    const Moments of_plane =
        cluster_merge<BLOCKS>(tile.measure(), shared_by_subwarp + tile.subwarp(), tiling.lanes);
    tile.normalize(y, make_normalizer(of_plane, affine, eps));
    leave_cluster<BLOCKS>();
}

template <typename T, int WIDTH>
__global__ void __launch_bounds__(TILE_THREADS, RESIDENT_BLOCKS)
    measure_tiles(const Pack<T, WIDTH>* x, Moments* partials, Tiling tiling) {
    NormTile<T, WIDTH> tile(x, tiling, tiling.slabs_first(blockIdx.x), MEASURE);
    let_next_kernel_start();
    const Moments of_part = tile.measure();
    if (tile.leads_subwarp()) {
        partials[tile.plane(tile.subwarp()) * tiling.shares() + tile.share(tile.subwarp())] =
            of_part;
    }
}

template <typename T, typename P, int WIDTH>
__global__ void __launch_bounds__(TILE_THREADS, RESIDENT_BLOCKS)
    normalize_tiles(const Pack<T, WIDTH>* x, Pack<T, WIDTH>* y, const P* weight, const P* bias,
                    float eps, Tiling tiling, const Moments* partials) {
    // Go backwards: what measure_tiles read last is the likeliest to be in the L2 cache still.
    NormTile<T, WIDTH> tile(x, tiling, tiling.slabs_first(gridDim.x - 1 - blockIdx.x), NORMALIZE);
    const Affine affine = load_affine(weight, bias, tile.channel(tile.subwarp_slot()));
    wait_for_earlier_kernels();  // only for the partials: measure_tiles has waited for the rest

    const int shares = tiling.shares();
    const Moments* own = partials + tile.plane(tile.subwarp_slot()) * shares;
    const Moments of_lane = tile.template lane_merge<6>(shares, [=](int k) { return own[k]; });
    const Moments of_plane = tile.subwarp_merge(of_lane);
    tile.normalize(y, make_normalizer(of_plane, affine, eps));
}
