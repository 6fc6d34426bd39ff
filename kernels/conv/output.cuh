// A tile between registers and global memory, a run of neighbours at a time, and the last steps of
// the operator: normalise, scale and shift, add the residual, ReLU.
#pragma once

#include "conv/statistics.cuh"

// Calls visit(i, j, offset) for each of this thread's runs that lies inside the output. The run
// starts at its i-th pixel and j-th channel, `offset` elements into the output.
template <typename Visit>
__device__ __forceinline__ void for_each_run(const Problem& problem, const Tile& tile,
                                             Visit visit) {
    const long long channels = problem.weight.outer;
    const long long pixel_stride = CHANNELS_LAST ? channels : 1;
    const long long channel_stride = CHANNELS_LAST ? 1 : problem.out_pixels;
    const long long corner = tile.image * channels * problem.out_pixels +
                             tile.first_pixel * pixel_stride + tile.first_channel * channel_stride;
#pragma unroll
    for (int i = 0; i < THREAD_PIXELS; i += PIXEL_RUN) {
#pragma unroll
        for (int j = 0; j < THREAD_CHANNELS; j += CHANNEL_RUN) {
            if (my_pixel(i) < tile.pixels && my_channel(j) < tile.channels) {
                visit(i, j, corner + my_pixel(i) * pixel_stride + my_channel(j) * channel_stride);
            }
        }
    }
}

// The n-th value of the run that starts at (i, j).
__device__ __forceinline__ float& in_run(Sums& sums, int i, int j, int n) {
    return CHANNELS_LAST ? sums.at(i, j + n) : sums.at(i + n, j);
}

__device__ __forceinline__ void store_tile(Sums& sums, Element* y, const Problem& problem,
                                           const Tile& tile) {
    for_each_run(problem, tile, [&](int i, int j, long long offset) {
        Pack<Element, RUN> run;
#pragma unroll
        for (int n = 0; n < RUN; ++n) run.values[n] = from_float<Element>(in_run(sums, i, j, n));
        store_pack<RUN>(y + offset, run);
    });
}

// Adds this tile of a tensor that is laid out like the output.
__device__ __forceinline__ void add_tile(Sums& sums, const Element* tensor, const Problem& problem,
                                         const Tile& tile) {
    for_each_run(problem, tile, [&](int i, int j, long long offset) {
        const Pack<Element, RUN> run = load_pack<RUN>(tensor + offset);
#pragma unroll
        for (int n = 0; n < RUN; ++n) in_run(sums, i, j, n) += to_float(run.values[n]);
    });
}

// The (gamma, beta) of this thread's team's channel. Either may be null.
__device__ __forceinline__ float2 load_affine(const Affine* gamma, const Affine* beta,
                                              const Tile& tile) {
    const int channel = tile.first_channel + team_channel(tile);
    return {gamma ? to_float(gamma[channel]) : 1.0f, beta ? to_float(beta[channel]) : 0.0f};
}

// Each team passes its channel's (mean, variance) and (gamma, beta).
__device__ __forceinline__ void finish_tile(Sums& sums, float2 statistics, float2 affine,
                                            const Element* residual, Element* y,
                                            const Problem& problem, const Tile& tile) {
    __shared__ float shared_mean[TILE_CHANNELS], shared_scale[TILE_CHANNELS],
        shared_shift[TILE_CHANNELS];
    if (threadIdx.x % TEAM == 0) {
        shared_mean[threadIdx.x / TEAM] = statistics.x;
        shared_scale[threadIdx.x / TEAM] = affine.x * rsqrtf(statistics.y + problem.eps);
        shared_shift[threadIdx.x / TEAM] = affine.y;
    }
    __syncthreads();  // every channel's numbers are there before the threads that hold it look

#pragma unroll
    for (int j = 0; j < THREAD_CHANNELS; ++j) {
        const int channel = my_channel(j);
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
            // Folding the mean into the shift would save an instruction, and cancel.
            sums.at(i, j) = (sums.at(i, j) - shared_mean[channel]) * shared_scale[channel] +
                            shared_shift[channel];
        }
    }
    if (residual) add_tile(sums, residual, problem, tile);

    const float lowest = problem.relu ? 0.0f : -INFINITY;
#pragma unroll
    for (int j = 0; j < THREAD_CHANNELS; ++j) {
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
            if (sums.at(i, j) < lowest) sums.at(i, j) = lowest;  // fmaxf would hide a NaN
        }
    }
    store_tile(sums, y, problem, tile);
}
