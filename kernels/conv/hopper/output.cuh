// A tile's way out: 32 positions at a time through shared memory, which turns wgmma's layout into
// one whose stores are coalesced. A residual, and the ReLU after it, are applied on the far side.
#pragma once

#include "conv/hopper/tile.cuh"
#include "conv/opaque.cuh"
#include "conv/relu.cuh"

// A tensor that is laid out like the output, and what happens to a value on its way there.
struct Destination {
    Element* tensor;
    const Element* residual;  // or null
    float lowest;             // 0 for a ReLU, or else minus infinity
};

// Where a channel of the tile's first image starts.
__device__ __forceinline__ long long start_of(const Problem& p, const Tile& tile, int channel) {
    const int pixels = p.height * p.width;
    const long long image = static_cast<long long>(tile.image) * (p.groups * p.channels * pixels);
    return image + channel * (CHANNELS_LAST ? 1 : pixels);
}

#if VECTOR_STORES

// A pixel's 64 channels are one line of 128 bytes, to which each of the four warps gives a quarter.
// With two buffers, one barrier a round is enough.
struct Staging {
    Pack<Element> vectors[2][WARP_SIZE][8];
};

// Rounds 16 positions from fragment j on, and stores them transposed: a row for each position.
__device__ __forceinline__ void stage_transposed(void* row, const Accumulators& acc, int j) {
    unsigned pairs[4];
    pack_fragment<Element>(pairs, acc, j / 2);
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(row)),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
}

__device__ __forceinline__ void store_tile(const Accumulators& acc, const Places& places,
                                           Destination to, Staging& staging, const Problem& p,
                                           const Tile& tile, int warp) {
    const int quarter = warp % 4, vector = lane() % 8, first_row = 4 * quarter + lane() / 8;
    const ConsumerChannels channels(p, tile, warp / 4);
    const int channel = tile.channel + channels.row + 8 * vector;
    const long long start = start_of(p, tile, tile.group * p.channels + channel);
    const int outside = 8 * vector < channels.count ? 0 : NOWHERE;
    Element* const first = opaque(to.tensor + start);
    const auto stage_round = [&](int round) {
#pragma unroll
        for (int j = 4 * round; j < min(4 * round + 4, POSITIONS / 8); j += 2) {
            const int row = j % 4 * 8 + lane() / 16 * 8 + lane() % 8;
            const int column = (2 * quarter + lane() / 8 % 2) ^ (row % 8);
            stage_transposed(&staging.vectors[round % 2][row][column], acc, j);
        }
    };
    if (ROUNDS % 2) sync_warpgroup();  // the last tile's last round has left buffer 0
    stage_round(0);
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        // On the far side, this thread has one vector of each of two rows.
        const int rows = min(2, (POSITIONS - round * WARP_SIZE) / 16);
        int mine[2];
        Pack<Element> values[2], added[2];
#pragma unroll
        for (int i = 0; i < rows; ++i) {
            mine[i] = __shfl_sync(ALL_LANES, places[round], first_row + 16 * i) | outside;
            if (HAS_RESIDUAL && to.residual) {  // with no place, it reads one that is surely there
                added[i] = load_pack<8>(to.residual + (mine[i] == NOWHERE ? 0 : start + mine[i]));
            }
        }
        sync_warpgroup();  // the lines are whole, and the round before has left its buffer
#pragma unroll
        for (int i = 0; i < rows; ++i) {
            values[i] = staging.vectors[round % 2][first_row + 16 * i][vector ^ (first_row % 8)];
        }
        stage_round(round + 1);
#pragma unroll
        for (int i = 0; i < rows; ++i) {
            if (HAS_RESIDUAL && to.residual) {
#pragma unroll
                for (int n = 0; n < 8; ++n) {
                    const float sum = to_float(values[i].values[n]) + to_float(added[i].values[n]);
                    values[i].values[n] = from_float<Element>(at_least(to.lowest, sum));
                }
            }
            if (mine[i] != NOWHERE) store_pack(first + static_cast<unsigned>(mine[i]), values[i]);
        }
    }
}

#else

// Any other output goes a value at a time, and each warp is on its own.
struct Staging {
    float values[4][WARP_CHANNELS][WARP_SIZE];
};

// Free of bank conflicts for the fragments' stores, and for loads along either dimension.
__device__ __forceinline__ int swizzled(int channel, int position) {
    return position ^ (channel % 4 * 8 + channel / 4 * 2);
}

__device__ __forceinline__ void store_tile(const Accumulators& acc, const Places& places,
                                           Destination to, Staging& staging, const Problem& p,
                                           const Tile& tile, int warp) {
    auto& values = staging.values[warp % 4];
    const WarpChannels channels(p, tile, warp);
    const long long start = start_of(p, tile, channels.first);
    Element* const first = opaque(to.tensor + start);
    const int channel_step = CHANNELS_LAST ? 1 : p.height * p.width;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        if (channels.count <= 0) break;
        __syncwarp();  // the round before has left
#pragma unroll
        for (int j = 4 * round; j < min(4 * round + 4, POSITIONS / 8); ++j) {
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const int channel = my_channel(half), position = j % 4 * 8 + lane() % 4 * 2;
                const Pack<float, 2> pair = {acc[4 * j + 2 * half], acc[4 * j + 2 * half + 1]};
                store_pack(&values[channel][swizzled(channel, position)], pair);
            }
        }
        __syncwarp();  // every lane's part is there

        // Lanes go along whichever dimension is contiguous. All loads come before the first store.
        float mine[WARP_CHANNELS];
        unsigned offsets[WARP_CHANNELS];
        bool exists[WARP_CHANNELS];
#pragma unroll
        for (int i = 0; i < WARP_CHANNELS; ++i) {
            const int channel = CHANNELS_LAST ? lane() % 16 : i;
            const int position = CHANNELS_LAST ? 2 * i + lane() / 16 : lane();
            const int place =
                CHANNELS_LAST ? __shfl_sync(ALL_LANES, places[round], position) : places[round];
            const bool is_staged = round * WARP_SIZE + position < POSITIONS;
            mine[i] = is_staged ? values[channel][swizzled(channel, position)] : 0.0f;
            offsets[i] = place + channel * channel_step;
            exists[i] = place != NOWHERE && channel < channels.count;
            if (HAS_RESIDUAL && to.residual) {
                const Element added = exists[i] ? to.residual[start + offsets[i]] : Element{};
                mine[i] = at_least(to.lowest, mine[i] + to_float(added));
            }
        }
#pragma unroll
        for (int i = 0; i < WARP_CHANNELS; ++i) {
            if (exists[i]) first[offsets[i]] = from_float<Element>(mine[i]);
        }
    }
    // This protects nothing, but shows ptxas that the lanes are together again. Only then does it
    // keep the main loop in the uniform registers, where wgmma wants its descriptors.
    sync_warpgroup();
}

#endif
