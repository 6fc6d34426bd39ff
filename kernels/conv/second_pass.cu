// What follows first_pass.cu: merge each plane's statistics, then normalise y in place, add the
// residual and apply the ReLU. y is [images, out channels, out height, out width].
#include "conv/output.cuh"

// One warp for each plane.
__global__ void merge_statistics(char* scratch, const Problem problem) {
    merge_planes(scratch, problem);
}

// One block of THREADS threads for each tile (tile.cuh).
__global__ void __launch_bounds__(THREADS)
    second_pass(Element* y, const Affine* gamma, const Affine* beta, const Element* residual,
                const char* scratch, const Problem problem) {
    const Tile tile = my_tile(problem);
    const float2 statistics = merged_statistics(scratch, problem, tile);
    const float2 affine = load_affine(gamma, beta, tile);
    Accumulators acc = {};
    add_tile(acc, y, problem, tile);
    finish_tile(acc, statistics, affine, residual, y, problem, tile);
}
