// y = relu(batch_norm(conv(x, weight) + bias) * gamma + beta + residual), for inference.
//
// The mean and variance are known beforehand, so no tile has to wait for another: one pass will do
// for a problem of any size. Shapes and threads are as in first_pass.cu.
#include "conv/convolve.cuh"
#include "conv/output.cuh"

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    conv_batch_norm(const Element* x, const Element* weight, const Element* bias,
                    const Affine* mean, const Affine* variance, const Affine* gamma,
                    const Affine* beta, const Element* residual, Element* y, const char* scratch,
                    const Problem problem) {
    const Tile tile = my_tile(problem);
    const int channel = tile.first_channel + subwarp_channel(tile);
    const float2 statistics = {to_float(mean[channel]) - (bias ? to_float(bias[channel]) : 0.0f),
                               to_float(variance[channel])};
    const float2 affine = load_affine(gamma, beta, tile);

    Accumulators acc = convolve(x, weight, scratch, problem, tile);
    finish_tile(acc, statistics, affine, residual, y, problem, tile);
}
