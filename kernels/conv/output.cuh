// A tile between registers and global memory, a run of neighbours at a time, and the last steps of
// the operator: normalise, scale and shift, add the residual, ReLU.
#pragma once

#include "conv/statistics.cuh"

using Run = Pack<Element, RUN>;

// Calls visit(i, j, place, inside) for each of this thread's runs. The run starts at its i-th pixel
// and j-th channel, is the output's place-th, and may lie past the tile's edge.
template <typename Visit>
__device__ __forceinline__ void for_each_run(const Problem& problem, const Tile& tile,
                                             Visit visit) {
    const long long channels = problem.weight.outer;
    const long long pixel = tile.first_pixel + my_pixel(0);
    const long long channel = tile.first_channel + my_channel(0);
    const long long image = tile.image * channels * problem.out_pixels;
    const long long first = CHANNELS_LAST ? image + pixel * channels + channel
                                          : image + channel * problem.out_pixels + pixel;
    const long long line_runs = (CHANNELS_LAST ? channels : problem.out_pixels) / RUN;
#pragma unroll
    for (int i = 0; i < THREAD_PIXELS; i += PIXEL_RUN) {
#pragma unroll
        for (int j = 0; j < THREAD_CHANNELS; j += CHANNEL_RUN) {
            // A thread's runs lie at distances that the compiler knows.
            const int pixels_on = block_cyclic(i, 0, 8, PIXEL_RUN);
            const int channels_on = block_cyclic(j, 0, 4, CHANNEL_RUN);
            const long long runs_on = CHANNELS_LAST ? pixels_on * line_runs + channels_on / RUN
                                                    : channels_on * line_runs + pixels_on / RUN;
            visit(i, j, first / RUN + runs_on,
                  my_pixel(i) < tile.pixels && my_channel(j) < tile.channels);
        }
    }
}

// The n-th value of the run that starts at (i, j).
__device__ __forceinline__ float& in_run(Accumulators& acc, int i, int j, int n) {
    return CHANNELS_LAST ? acc.at(i, j + n) : acc.at(i + n, j);
}

__device__ __forceinline__ void store_tile(Accumulators& acc, Element* y, const Problem& problem,
                                           const Tile& tile) {
    for_each_run(problem, tile, [&](int i, int j, long long place, bool inside) {
        Run run;
#pragma unroll
        for (int n = 0; n < RUN; ++n) run.values[n] = from_float<Element>(in_run(acc, i, j, n));
        if (inside) reinterpret_cast<Run*>(y)[place] = run;
    });
}

// Adds this tile of a tensor that is laid out like the output.
__device__ __forceinline__ void add_tile(Accumulators& acc, const Element* tensor,
                                         const Problem& problem, const Tile& tile) {
    for_each_run(problem, tile, [&](int i, int j, long long place, bool inside) {
        // With the additions inside this branch too, each load would wait for the one before.
        Run run = {};
        if (inside) run = reinterpret_cast<const Run*>(tensor)[place];
#pragma unroll
        for (int n = 0; n < RUN; ++n) in_run(acc, i, j, n) += to_float(run.values[n]);
    });
}

// The (gamma, beta) of this thread's subwarp's channel. Either may be null.
__device__ __forceinline__ float2 load_affine(const Affine* gamma, const Affine* beta,
                                              const Tile& tile) {
    const int channel = tile.first_channel + subwarp_channel(tile);
    return {gamma ? to_float(gamma[channel]) : 1.0f, beta ? to_float(beta[channel]) : 0.0f};
}

// Each subwarp passes its channel's (mean, variance) and (gamma, beta).
__device__ __forceinline__ void finish_tile(Accumulators& acc, float2 statistics, float2 affine,
                                            const Element* residual, Element* y,
                                            const Problem& problem, const Tile& tile) {
    __shared__ float shared_mean[SUBWARPS], shared_scale[SUBWARPS], shared_shift[SUBWARPS];
    if (threadIdx.x % SUBWARP == 0) {
        shared_mean[threadIdx.x / SUBWARP] = statistics.x;
        shared_scale[threadIdx.x / SUBWARP] = affine.x * rsqrtf(statistics.y + problem.eps);
        shared_shift[threadIdx.x / SUBWARP] = affine.y;
    }
    __syncthreads();  // every channel's numbers are there before the threads that hold it look

#pragma unroll
    for (int j = 0; j < THREAD_CHANNELS; ++j) {
        const int channel = my_channel(j);
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
            // Folding the mean into the shift would save an instruction, and cancel.
            acc.at(i, j) = (acc.at(i, j) - shared_mean[channel]) * shared_scale[channel] +
                           shared_shift[channel];
        }
    }
    if (residual) add_tile(acc, residual, problem, tile);

    const float lowest = problem.relu ? 0.0f : -INFINITY;
#pragma unroll
    for (int j = 0; j < THREAD_CHANNELS; ++j) {
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
            if (acc.at(i, j) < lowest) acc.at(i, j) = lowest;  // fmaxf would hide a NaN
        }
    }
    store_tile(acc, y, problem, tile);
}
