// Split-K, for a layer with too few tiles to fill the GPU. Several workers take the same tile, each
// over its own slices of the input's channels, and all in one wave. The first *owns* the tile. The
// others leave their accumulators in scratch, and it adds them in order, so results repeat exactly.
#pragma once

#include "conv/hopper/team.cuh"

using Fragment = Pack<float, 4>;
constexpr int FRAGMENTS = POSITIONS / 8;  // in a thread's accumulators

// This thread's first fragment of what a worker leaves. Its others lie WORKER_THREADS apart.
__device__ __forceinline__ Fragment* left_by(int worker, char* scratch, const Problem& p,
                                             int warp) {
    const int first = (worker - p.owned_tiles) * FRAGMENTS * WORKER_THREADS;
    return reinterpret_cast<Fragment*>(scratch + p.splits_at) + first + warp * WARP_SIZE + lane();
}

__device__ __forceinline__ void hand_over(const Accumulators& acc, Team& team, char* scratch,
                                          const Problem& p, int worker, int warp) {
    Fragment* mine = left_by(worker, scratch, p, warp);
#pragma unroll
    for (int j = 0; j < FRAGMENTS; ++j) {
        mine[j * WORKER_THREADS] = {acc[4 * j], acc[4 * j + 1], acc[4 * j + 2], acc[4 * j + 3]};
    }
    sync_worker();  // every warp's stores come before the worker's arrival
    team.arrive_in_grid(p, worker);
}

__device__ __forceinline__ void add_other_splits(Accumulators& acc, Team& team, char* scratch,
                                                 const Problem& p, int worker, int warp) {
    team.wait_for_grid();
    sync_worker();  // no warp reads before the first has seen the other workers arrive
#pragma unroll 1
    for (int other = worker + p.owned_tiles; other < p.tiles; other += p.owned_tiles) {
        const Fragment* theirs = left_by(other, scratch, p, warp);
#pragma unroll
        for (int j = 0; j < FRAGMENTS; ++j) {
            const Fragment fragment = theirs[j * WORKER_THREADS];
#pragma unroll
            for (int i = 0; i < 4; ++i) acc[4 * j + i] += fragment.values[i];
        }
    }
}
