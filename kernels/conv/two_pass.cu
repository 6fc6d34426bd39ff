// y = relu(instance_norm(conv(x, weight)) * gamma + beta + residual), for a problem of any size.
//
// No output can be normalised until its whole plane has been computed, and the end of a kernel is
// the one barrier that every grid has. So the first pass leaves the raw convolution in y and each
// tile's statistics in scratch, and the second normalises y in place.
//
// x is [images, channels, height, width] and y is [images, out channels, out height, out width].
// Both passes run one block of THREADS threads for each tile (tile.cuh).
#include "conv/main_loop.cuh"
#include "conv/output.cuh"

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    first_pass(const Element* x, const Element* weight, Element* y, char* scratch,
               const Problem problem) {
    const Tile tile = my_tile(problem);
    Sums sums = convolve(x, weight, scratch, problem, tile);
    store_tile(sums, y, problem, tile);
    write_tile_statistics(sums, scratch, problem, tile);
}

// Runs between the passes if planes have many tiles, with a warp for each plane.
__global__ void merge_statistics(char* scratch, const Problem problem) {
    merge_planes(scratch, problem);
}

__global__ void __launch_bounds__(THREADS)
    second_pass(const Affine* gamma, const Affine* beta, const Element* residual, Element* y,
                const char* scratch, const Problem problem) {
    const Tile tile = my_tile(problem);
    const float2 affine = load_affine(gamma, beta, tile);
    Sums sums = {};
    add_tile(sums, y, problem, tile);
    finish_tile(sums, plane_statistics(scratch, problem, tile), affine, residual, y, problem, tile);
}
