// A *team* is the workers that hold the tiles of one plane at the same time. They swap their
// moments through global memory, with the convolution waiting in their registers. Teams never wait
// for each other, so a problem of any batch and any channels takes one pass.
//
// Each warp has channels of its own, and so meets only its twins in the team's other workers.
// Workers that wait for each other must all be running, which a cooperative launch guarantees.
#pragma once

#include "conv/hopper/tile.cuh"

constexpr int COUNTER_WORDS = 8;  // a sector for each, since many threads keep reading it

__device__ __forceinline__ unsigned load_acquiring(const unsigned* word) {
    unsigned value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

// Reads the word until it passes the test. As in Barrier::wait, a deadlock must not hang the GPU.
template <typename Test>
__device__ __forceinline__ void poll(const unsigned* word, Test passes) {
    for (int tries = 0; !passes(load_acquiring(word)); ++tries) {
        if (tries > 1 << 23) return give_up();
    }
}

__device__ __forceinline__ unsigned add_releasing(unsigned* word, unsigned amount) {
    unsigned old;
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                 : "=r"(old)
                 : "l"(word), "r"(amount)
                 : "memory");
    return old;
}

// The driver gives every cooperative launch a word for the barrier of grid.sync(). That function
// would stop the producers too, so the workers use the word themselves, in the same way: their
// shares add up to its top bit.
constexpr unsigned TOP_BIT = 1u << 31;

__device__ __forceinline__ unsigned* grid_barrier() {
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    return reinterpret_cast<unsigned*>(uint64_t{high} << 32 | low) + 1;
}

// One warp's side of its team's barrier, whose counter only ever grows, and of the grid's, which
// is passed once.
struct Team {
    unsigned* counter;
    Barrier& cleared;
    bool leads;  // this thread is its worker's first
    unsigned expected = 0, grid_barrier_was = 0;

    // Scratch starts out as garbage, so the counters are cleared, and the whole grid must hear of
    // that. By the time that the first tile is computed, it has.
    __device__ __forceinline__ Team(char* scratch, Barrier& cleared, const Problem& p, int worker,
                                    int warp)
        : cleared(cleared), leads(warp == 0 && lane() == 0) {
        counter = reinterpret_cast<unsigned*>(scratch + p.counters_at) +
                  (worker / p.team * WORKER_WARPS + warp) * COUNTER_WORDS;
        if (SPLIT_K && worker >= p.owned_tiles) return;  // it arrives later (split_k.cuh)
        if (leads && p.team > 1 && worker % p.team == 0) {
            for (int i = 0; i < WORKER_WARPS; ++i) counter[i * COUNTER_WORDS] = 0;
        }
        if (SPLIT_K || p.team > 1) arrive_in_grid(p, worker);
    }

    __device__ __forceinline__ void arrive_in_grid(const Problem& p, int worker) {
        if (!leads) return;
        grid_barrier_was = add_releasing(grid_barrier(), worker ? 1 : TOP_BIT - (p.workers - 1));
    }

    __device__ __forceinline__ void wait_for_grid() {
        if (!leads) return;
        poll(grid_barrier(), [&](unsigned now) { return (now ^ grid_barrier_was) & TOP_BIT; });
        cleared.arrive();
    }

    __device__ __forceinline__ void arrive() {
        if (!SPLIT_K && expected == 0) wait_for_grid();
        __syncwarp();  // every lane's stores come before the first lane's arrival
        if (lane() == 0) {
            cleared.wait(0);
            add_releasing(counter, 1);
        }
    }

    __device__ __forceinline__ void wait_for(int arrivals) {
        expected += arrivals;
        if (lane() == 0) poll(counter, [&](unsigned count) { return count >= expected; });
        __syncwarp();  // no lane reads what the others stored before the first has seen them arrive
    }
};
