// y = relu(instance_norm(conv(x, weight)) * gamma + beta + residual) in a single launch, for
// problems whose tiles all fit on the GPU at once.
//
// Each block waits at a grid-wide barrier with its outputs still in registers, so the raw
// convolution never reaches memory. Blocks that wait for each other must all be running, which a
// cooperative launch guarantees.
//
// x is [images, channels, height, width] and y is [images, out channels, out height, out width].
// There is one block of THREADS threads for each tile (tile.cuh).
#include <cooperative_groups.h>

#include "conv/convolve.cuh"
#include "conv/output.cuh"
#include "conv/pack.cuh"

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    one_pass(const Element* x, const Element* weight, const Affine* gamma, const Affine* beta,
             const Element* residual, Element* y, char* scratch, const Problem problem) {
    const auto grid = cooperative_groups::this_grid();
    const Tile tile = my_tile(problem);
    const float2 affine = load_affine(gamma, beta, tile);  // early, so that nobody waits for it
    if (problem.packs_first) {
        pack_operands({x, problem.input, scratch}, {weight, problem.weight, scratch},
                      problem.tap_chunks);
        grid.sync();  // the packed operands are complete before any block reads them
    }

    Accumulators acc = convolve(x, weight, scratch, problem, tile);
    write_tile_statistics(acc, scratch, problem, tile);
    grid.sync();  // every tile's statistics are written before any are merged

    float2 statistics;
    if (problem.few_tiles) {
        statistics = merge_in_subwarps(scratch, problem, tile);
    } else {
        float2* merged = reinterpret_cast<float2*>(scratch + problem.merged_at);
        merge_planes(scratch, merged, problem);
        grid.sync();  // every plane is merged before the blocks that hold it look
        statistics = merged[tile.first_plane + subwarp_channel(tile)];
    }
    finish_tile(acc, statistics, affine, residual, y, problem, tile);
}
