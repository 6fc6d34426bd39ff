// A run of packs that one thread parks in shared memory, between measuring and normalising them.
//
// Registers hold 64 KB of half-precision values for a multiprocessor, since each is widened to a
// float. Shared memory holds them as they are, and up to three times as many. A thread reads only
// what it parked itself, so none of this needs a barrier.
#pragma once

#include <cstdint>

#include "common/async_copy.cuh"
#include "norm/normalizer.cuh"
#include "transformer/silu.cuh"

extern __shared__ uint4 shared_packs[];

template <typename T>
struct Parked {
    static constexpr int WIDTH = 16 / sizeof(T);
    int64_t first, stride;  // in packs of x
    int packs;

    __device__ __forceinline__ Pack<T>& slot(int p) const {
        return reinterpret_cast<Pack<T>*>(shared_packs)[p * blockDim.x + threadIdx.x];
    }

    __device__ __forceinline__ void fetch(const Pack<T>* x) const {
#pragma unroll 4
        for (int p = 0; p < packs; ++p) copy_16_async(&slot(p), x + first + p * stride);
        commit_copies();
    }

    // A piece is PIECE neighbouring values of every pack. Its mean is measured from its pivot.
    template <int PIECES>
    __device__ __forceinline__ void measure(const float (&pivots)[PIECES],
                                            Moments (&moments)[PIECES]) const {
        constexpr int PIECE = WIDTH / PIECES;
        wait_for_copies<0>();
        // Plain sums of distances and squares cancel badly only if the distances are from somewhere
        // far from the values. These are from one of the thread's own few.
        const Pack<T> own = packs > 0 ? slot(0) : Pack<T>{};
        float sums[PIECES] = {}, squares[PIECES] = {};
#pragma unroll 4
        for (int p = 0; p < packs; ++p) {
            const Pack<T> pack = slot(p);
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                const int piece = i / PIECE;
                const float distance =
                    to_float(pack.values[i]) - to_float(own.values[piece * PIECE]);
                sums[piece] += distance;
                squares[piece] += distance * distance;
            }
        }
#pragma unroll
        for (int piece = 0; piece < PIECES; ++piece) {
            const float count = packs * PIECE, mean = per_value(sums[piece], count);
            const float lead = packs > 0 ? to_float(own.values[piece * PIECE]) - pivots[piece] : 0;
            moments[piece] = {count, lead + mean, squares[piece] - sums[piece] * mean};
        }
    }

    // Writes pack p, with normalize(i, value) in place of its value i.
    template <bool SILU, typename Normalize>
    __device__ __forceinline__ void store(Pack<T>* y, int p, Normalize normalize) const {
        Pack<T> pack = slot(p);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            const float value = normalize(i, to_float(pack.values[i]));
            pack.values[i] = from_float<T>(SILU ? silu(value) : value);
        }
        y[first + p * stride] = pack;
    }
};
