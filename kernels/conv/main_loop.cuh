// The main loop: go along k a stage at a time, fetching later stages while multiplying this one.
// The launch provides STAGES * STAGE_CHUNKS chunks of dynamic shared memory.
#pragma once

#include "common/async_copy.cuh"
#include "conv/multiply.cuh"
#include "conv/pack.cuh"

#if __CUDA_ARCH__ >= 800

// Starts copying the next stage. Past the end of k it copies zeros, which keeps branches out of
// the loop.
__device__ __forceinline__ void start_copies(Gather& gather, Chunk* stage) {
#pragma unroll
    for (int copy = 0; copy < COPIES; ++copy) {
        const Source source = gather.source(copy);
        copy_16_async(stage + gather.destination(copy), source.address, source.exists);
    }
    commit_copies();
    gather.advance();
}

// Two pipelines, one inside the other. Global memory runs STAGES - 1 stages ahead of shared
// memory's readers, and shared memory runs one slice ahead of the arithmetic.
__device__ __forceinline__ void run_pipeline(Gather& gather, Chunk* stages, Accumulators& acc) {
    static_assert(STAGES >= 2);
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; ++stage) {
        start_copies(gather, stages + stage * STAGE_CHUNKS);
    }
    wait_for_copies<STAGES - 2>();
    __syncthreads();  // everyone's copies into the first stage have landed

    int reading = 0, vacant = STAGES - 1;
    Slice slices[2];
    slices[0].load(stages, 0);
#pragma unroll 1
    for (int k = 0; k < gather.filter_chunks; k += ROW_CHUNKS) {
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice) {
            if (slice == SLICES - 1) {
                // The last slice is in registers already, so turn to the next stage now.
                wait_for_copies<STAGES - 2>();
                __syncthreads();  // the next stage has landed, and nobody still reads this one
                vacant = reading;
                reading = reading + 1 < STAGES ? reading + 1 : 0;
            }
            slices[(slice + 1) % 2].load(stages + reading * STAGE_CHUNKS, (slice + 1) % SLICES);
            if (slice == 0) start_copies(gather, stages + vacant * STAGE_CHUNKS);
            slices[slice % 2].multiply_into(acc);
        }
    }
    wait_for_copies<0>();
}

#else

__device__ __forceinline__ void start_loads(Gather& gather, Chunk (&next)[COPIES]) {
#pragma unroll
    for (int copy = 0; copy < COPIES; ++copy) {
        const Source source = gather.source(copy);
        next[copy] = source.exists ? *source.address : Chunk{};
    }
    gather.advance();
}

// A T4 has no cp.async, but a load only stalls a thread when its result is first used. So the next
// stage waits in registers, and shared memory holds just one.
__device__ __forceinline__ void run_through_registers(Gather& gather, Chunk* stage,
                                                      Accumulators& acc) {
    Chunk next[COPIES];
    start_loads(gather, next);
#pragma unroll 1
    for (int k = 0; k < gather.filter_chunks; k += ROW_CHUNKS) {
#pragma unroll
        for (int copy = 0; copy < COPIES; ++copy) stage[gather.destination(copy)] = next[copy];
        __syncthreads();  // the stage is complete before anyone reads it
        start_loads(gather, next);
#pragma unroll
        for (int index = 0; index < SLICES; ++index) {
            Slice slice;
            slice.load(stage, index);
            slice.multiply_into(acc);
        }
        __syncthreads();  // everyone has read the stage before anyone overwrites it
    }
}

#endif

// This thread's share of the convolution over this block's tile.
__device__ __forceinline__ Accumulators convolve(const Element* x, const Element* weight,
                                                 const char* scratch, const Problem& problem,
                                                 const Tile& tile) {
    extern __shared__ Chunk shared_stages[];
    Gather gather(chunks_of(x, problem.input, scratch), chunks_of(weight, problem.weight, scratch),
                  problem, tile);
    Accumulators acc = {};
#if __CUDA_ARCH__ >= 800
    run_pipeline(gather, shared_stages, acc);
#else
    run_through_registers(gather, shared_stages, acc);
#endif
    return acc;
}
