// mbarriers, and the ring of stages that a producer and its consumers build from them.
#pragma once

#include <cstdint>

#include "common/mma.cuh"

// Ends the kernel with an error, by a store far outside shared memory. With a `trap` in its place,
// the assembler leaves unused the registers that roles.cuh hands to the consumers.
__device__ __forceinline__ void give_up() {
    asm volatile("st.volatile.shared.u32 [%0], 0;" ::"r"(0xfffff0));
}

// A barrier in shared memory at which arriving and waiting are separate acts. It counts arrivals
// and bytes. When all that it expects have come, its *phase* ends, and the next one starts.
struct Barrier {
    uint64_t state;

    __device__ void initialize(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals)
                     : "memory");
    }

    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    // Arrives, and makes this phase wait for `bytes` more from TMA.
    __device__ void arrive_and_expect(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    // Arrives at this barrier's twin in another block of the cluster.
    __device__ void arrive_in_block(int rank) {
        asm volatile(
            "{ .reg .b32 twin;\n"
            "mapa.shared::cluster.u32 twin, %0, %1;\n"
            "mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(shared_address(this)),
            "r"(rank)
            : "memory");
    }

    // Sleeps for a short while at most, and says whether the phase of this parity has ended.
    __device__ bool has_ended(unsigned parity) {
        unsigned ended;
        asm volatile(
            "{ .reg .pred p;\n"
            "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
            "selp.u32 %0, 1, 0, p; }"
            : "=r"(ended)
            : "r"(shared_address(this)), "r"(parity)
            : "memory");
        return ended;
    }

    // Phases 0, 2, 4... have parity 0. On a new barrier, a wait for parity 1 returns at once.
    __device__ void wait(unsigned parity) {
        if (has_ended(parity)) return;
        // A deadlock must not hang the GPU. Time alone is no proof: the kernel may have been
        // paused.
        const unsigned start = clock();
        for (int tries = 0; !has_ended(parity); ++tries) {
            const unsigned cycles = static_cast<unsigned>(clock()) - start;
            if (tries > 10000 && cycles > 2000000000u) return give_up();
        }
    }
};

// Lets TMA, and the other blocks of a cluster, see barriers that were just initialized.
__device__ __forceinline__ void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// An item's place in a ring, kept up by counting: a short loop cannot afford to divide by DEPTH.
template <int DEPTH>
struct PipelineState {
    unsigned count = 0, stage = 0, parity = 0;

    __device__ void advance() {
        ++count;
        if (++stage == DEPTH) stage = 0, parity ^= 1;
    }
};

// A pipeline of DEPTH stages. Everyone counts the items that pass through: item n lies in stage
// n % DEPTH, during phase n / DEPTH of that stage's two barriers.
template <int DEPTH>
struct Ring {
    Barrier full[DEPTH];   // the item has landed
    Barrier empty[DEPTH];  // every consumer has finished with it

    __device__ void initialize(int consumers) {
        for (int stage = 0; stage < DEPTH; ++stage) {
            full[stage].initialize(1);
            empty[stage].initialize(consumers);
        }
    }

    // For the producer: waits until item n's stage is free, and returns the barrier that its
    // copies must report to. In the first phase there is nothing to wait for.
    __device__ Barrier& reserve(unsigned n, int bytes) {
        empty[n % DEPTH].wait((n / DEPTH + 1) % 2);
        full[n % DEPTH].arrive_and_expect(bytes);
        return full[n % DEPTH];
    }

    // For the producer: waits until the consumers have finished with all of its `count` items.
    __device__ void drain(unsigned count) {
        for (unsigned n = count; n < count + DEPTH; ++n) {
            empty[n % DEPTH].wait((n / DEPTH + 1) % 2);
        }
    }

    __device__ void wait_for(unsigned n) {
        full[n % DEPTH].wait(n / DEPTH % 2);
    }

    __device__ void wait_for(PipelineState<DEPTH> at) {
        full[at.stage].wait(at.parity);
    }

    // For a whole warp, which counts as one consumer. Where BLOCKS blocks of a cluster fill each
    // other's stages, all of their producers must hear of it.
    template <int BLOCKS = 1>
    __device__ void release(PipelineState<DEPTH> at) {
        const int lane = threadIdx.x % 32;
        if constexpr (BLOCKS == 1) {
            if (lane == 0) empty[at.stage].arrive();
        } else {
            if (lane < BLOCKS) empty[at.stage].arrive_in_block(lane);
        }
    }

    template <int BLOCKS = 1>
    __device__ void release(unsigned n) {
        release<BLOCKS>(PipelineState<DEPTH>{n, n % DEPTH});
    }
};
