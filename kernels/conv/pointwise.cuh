// The main loop for a 1x1 filter with a stride of 1, over float planes (NCHW), in TF32.
//
// ldmatrix needs a pixel's channels side by side, which is why the usual loop has planes packed
// first. Under a 1x1 filter that copy takes a third of the time. But a register of a TF32 fragment
// is one float, and a lane can fetch that from anywhere. So here a stage holds STAGE_CHANNELS
// channels of both operands just as they lie:
//
//     lines[channel]         the tile's stretch of that plane
//     filters[out channel]   its weights for those channels
//
// Threads share the tile as in tile.cuh. The launch provides STAGES of PlaneStage in dynamic shared
// memory.
#pragma once

#include "common/async_copy.cuh"
#include "common/mma.cuh"
#include "conv/tile.cuh"

constexpr int STAGE_CHANNELS = 32;
constexpr int MMA_CHANNELS = 8;
constexpr int FILTER_CHUNKS = STAGE_CHANNELS / CHUNK_VALUES;
// A line is copied in whole aligned chunks, so it may begin up to 3 values early.
constexpr int LINE_CHUNKS = TILE_PIXELS / CHUNK_VALUES + 1;

// A spare chunk ends each line and each filter, so that lanes which read together use other banks.
struct alignas(Chunk) PlaneStage {
    float lines[STAGE_CHANNELS][(LINE_CHUNKS + 1) * CHUNK_VALUES];
    Chunk filters[TILE_CHANNELS][FILTER_CHUNKS + 1];
};

// Starts copying the stage that begins at `first_channel`. Past the last channel it is zeros.
__device__ __forceinline__ void start_stage(PlaneStage& stage, int first_channel,
                                            const Chunk* planes, const Chunk* filters,
                                            const Problem& problem, const Tile& tile) {
    const unsigned group_chunks = problem.group_chunks;
#pragma unroll
    for (int first = 0; first < STAGE_CHANNELS * LINE_CHUNKS; first += THREADS) {
        const unsigned copy = first + threadIdx.x;
        if (copy >= STAGE_CHANNELS * LINE_CHUNKS) break;
        const unsigned line = copy / LINE_CHUNKS, chunk = copy % LINE_CHUNKS;
        const unsigned source = (line * problem.out_pixels + tile.first_pixel) / CHUNK_VALUES +
                                chunk + first_channel / CHUNK_VALUES * problem.out_pixels;
        copy_16_async(&stage.lines[line][chunk * CHUNK_VALUES], planes + source,
                      source < group_chunks);
    }
#pragma unroll
    for (int first = 0; first < TILE_CHANNELS * FILTER_CHUNKS; first += THREADS) {
        const unsigned copy = first + threadIdx.x;
        if (copy >= TILE_CHANNELS * FILTER_CHUNKS) break;
        const int column = copy / FILTER_CHUNKS, chunk = copy % FILTER_CHUNKS;
        const int filter = channel_of_column(column), k = first_channel / CHUNK_VALUES + chunk;
        copy_16_async(&stage.filters[column][chunk], filters + (filter * problem.tap_chunks + k),
                      filter < tile.channels && k < problem.tap_chunks);
    }
    commit_copies();
}

// This thread's pixels in one channel of the stage.
__device__ __forceinline__ void load_pixels(unsigned (&pixels)[THREAD_PIXELS],
                                            const PlaneStage& stage, int channel,
                                            const Problem& problem) {
    const unsigned early = channel % CHUNK_VALUES * problem.out_pixels % CHUNK_VALUES;
#pragma unroll
    for (int i = 0; i < THREAD_PIXELS; i += PIXEL_RUN) {
        const auto run = load_pack<PIXEL_RUN>(stage.lines[channel] + early + my_pixel(i));
#pragma unroll
        for (int n = 0; n < PIXEL_RUN; ++n) pixels[i + n] = round_to_tf32(run.values[n]);
    }
}

// Adds the products of the MMA_CHANNELS from `first_channel` of the stage.
__device__ __forceinline__ void multiply_into(Accumulators& acc, const PlaneStage& stage,
                                              int first_channel, const Problem& problem) {
    // A lane holds two channels, four apart (common/mma.cuh).
    unsigned low[THREAD_PIXELS], high[THREAD_PIXELS];
    load_pixels(low, stage, first_channel + lane_column(), problem);
    load_pixels(high, stage, first_channel + lane_column() + 4, problem);

    const int lane = threadIdx.x % WARP_SIZE;
    const int column = warp_channel() + lane / 16 * 8 + lane % 8;
    const int chunk = first_channel / CHUNK_VALUES + lane / 8 % 2;
#pragma unroll
    for (int j = 0; j < WARP_CHANNELS / 16; ++j) {
        unsigned b[4];  // two B fragments
        ldmatrix_x4(b, &stage.filters[column + 16 * j][chunk]);
#pragma unroll
        for (unsigned& bits : b) bits = round_to_tf32(__uint_as_float(bits));
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; i += 2) {
            const unsigned a[4] = {low[i], low[i + 1], high[i], high[i + 1]};
            mma_m16n8k8_tf32(acc.fragments[i / 2][2 * j], a, b[0], b[1]);
            mma_m16n8k8_tf32(acc.fragments[i / 2][2 * j + 1], a, b[2], b[3]);
        }
    }
}

// This thread's share of the convolution over this block's tile.
__device__ __forceinline__ Accumulators convolve(const float* x, const float* weight, const char*,
                                                 const Problem& problem, const Tile& tile) {
    extern __shared__ PlaneStage shared_stages[];
    const Chunk* planes = reinterpret_cast<const Chunk*>(x) + tile.image * problem.image_chunks +
                          tile.group * problem.group_chunks;
    const Chunk* filters = reinterpret_cast<const Chunk*>(weight) +
                           static_cast<long long>(tile.first_channel) * problem.tap_chunks;
    const auto start = [&](unsigned number) {
        start_stage(shared_stages[number % STAGES], number * STAGE_CHANNELS, planes, filters,
                    problem, tile);
    };
#pragma unroll 1
    for (int number = 0; number < STAGES - 1; ++number) start(number);

    Accumulators acc = {};
#pragma unroll 1
    for (unsigned number = 0; number * STAGE_CHANNELS < problem.input.channels; ++number) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();  // this stage has landed, and nobody still reads the one before
        start(number + STAGES - 1);
#pragma unroll
        for (int channel = 0; channel < STAGE_CHANNELS; channel += MMA_CHANNELS) {
            multiply_into(acc, shared_stages[number % STAGES], channel, problem);
        }
    }
    wait_for_copies<0>();
    return acc;
}
