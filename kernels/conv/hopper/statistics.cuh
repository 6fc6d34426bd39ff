// The mean and variance of the planes that a thread holds a part of: two channels of IMAGES images.
#pragma once

#include "conv/hopper/team.cuh"
#include "conv/partial.cuh"

constexpr int CHANNEL_LANES = 4;  // that hold the same channels
constexpr int FEW_TILES = 32;     // up to here, each worker merges its planes' tiles for itself

// Which of a round's positions are an image's, a bit for each.
__device__ __forceinline__ unsigned of_image(int image, int round) {
    const auto below = [&](int position) {
        return static_cast<unsigned>(
            (1ull << min(max(position - round * WARP_SIZE, 0), WARP_SIZE)) - 1);
    };
    return IMAGES == 1 ? ALL_LANES : below((image + 1) * SLOT) & ~below(image * SLOT);
}

// Calls visit(e, low, high) with this thread's two channels at each of an image's positions that
// exists.
template <int IMAGE, typename Visit>
__device__ __forceinline__ void for_each_pair(const Accumulators& acc,
                                              const unsigned (&exists)[ROUNDS], Visit visit) {
#pragma unroll
    for (int j = IMAGE * SLOT / 8; j < ((IMAGE + 1) * SLOT + 7) / 8; ++j) {
#pragma unroll
        for (int e = 0; e < 2; ++e) {
            if (exists[j / 4] >> (j % 4 * 8 + e) & 1) visit(e, acc[4 * j + e], acc[4 * j + 2 + e]);
        }
    }
}

// The moments of the tile's images from IMAGE on, each in two passes over the registers. The halo's
// positions do not count. A loop over the images would not be unrolled, and would spill `acc`.
template <int IMAGE = 0>
__device__ __forceinline__ void measure(Moments (&moments)[IMAGES][2], const Accumulators& acc,
                                        const Places& places) {
    unsigned exists[ROUNDS];  // a bit for each position, from this thread's first on
    int count = 0;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        const unsigned own = of_image(IMAGE, round);
        const unsigned bits = own ? __ballot_sync(ALL_LANES, places[round] != NOWHERE) & own : 0;
        exists[round] = bits >> 2 * (lane() % 4);
        count += __popc(bits);
    }
    // Even and odd positions have sums of their own, so that an addition seldom waits.
    float sums[2][2] = {}, m2[2][2] = {}, means[2];
    const auto total = [](const float (&parts)[2]) {
        return warp_sum(parts[0] + parts[1], CHANNEL_LANES);
    };
    for_each_pair<IMAGE>(
        acc, exists, [&](int e, float low, float high) { sums[0][e] += low, sums[1][e] += high; });
#pragma unroll
    for (int half = 0; half < 2; ++half) means[half] = per_value(total(sums[half]), count);
    for_each_pair<IMAGE>(acc, exists, [&](int e, float low, float high) {
        m2[0][e] += (low - means[0]) * (low - means[0]);
        m2[1][e] += (high - means[1]) * (high - means[1]);
    });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        moments[IMAGE][half] = {static_cast<float>(count), means[half], total(m2[half])};
    }
    if constexpr (IMAGE + 1 < IMAGES) measure<IMAGE + 1>(moments, acc, places);
}

// Calls visit(image, half, plane) for each of this thread's planes that exists.
template <typename Visit>
__device__ __forceinline__ void for_each_plane(const Problem& p, const Tile& tile,
                                               const WarpChannels& channels, Visit visit) {
#pragma unroll
    for (int image = 0; image < IMAGES; ++image) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            if (tile.image + image < p.images && my_channel(half) < channels.count) {
                visit(image, half,
                      channels.plane + image * p.groups * p.channels + my_channel(half));
            }
        }
    }
}

// The (mean, variance) of this thread's two planes, once its warp has arrived with its partials.
__device__ __forceinline__ void merge_in_team(float2 (&statistics)[2], Team& team, char* scratch,
                                              const Problem& p, const Tile& tile,
                                              const WarpChannels& channels) {
    const Partial* partials = reinterpret_cast<const Partial*>(scratch) + channels.plane * p.team;
    team.wait_for(p.team);
    if (p.team <= FEW_TILES) {
        const int channel = lane() / 2, tiles = channel < channels.count ? p.team : 0;
        const Moments plane =
            warp_merge(merge_partials<8>(partials + channel * p.team, lane() % 2, 2, tiles), 2);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            statistics[half] = {__shfl_sync(ALL_LANES, plane.mean, 2 * my_channel(half)),
                                __shfl_sync(ALL_LANES, variance(plane), 2 * my_channel(half))};
        }
        return;
    }

    // Otherwise the team's first workers merge a channel each, for everyone.
    float2* merged = reinterpret_cast<float2*>(scratch + p.merged_at) + channels.plane;
    if (const int channel = tile.number; channel < WARP_CHANNELS) {
        const int tiles = channel < channels.count ? p.team : 0;
        const Moments plane =
            warp_merge(merge_partials<4>(partials + channel * p.team, lane(), WARP_SIZE, tiles));
        if (lane() == 0 && tiles) merged[channel] = {plane.mean, variance(plane)};
        team.arrive();
    }
    team.wait_for(WARP_CHANNELS);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        if (my_channel(half) < channels.count) statistics[half] = merged[my_channel(half)];
    }
}
