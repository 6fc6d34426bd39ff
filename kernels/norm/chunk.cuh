// A chunk is a run of neighbouring values of one plane, which a team of threads holds in registers.
//
// A chunk may start anywhere, but a pack only at a multiple of WIDTH. So a chunk has three parts:
//
//      head |  pack 0  |  pack 1  |  pack 2  | ... |  last pack  | tail
//
// Thread `rank` of the team holds packs rank, rank + team, rank + 2 * team and so on, at most PACKS
// of them. The loose values of the head and the tail go to the first threads, one each, so a team
// needs at least 2 * WIDTH threads. x and y themselves must start at a multiple of a pack's size.
#pragma once

#include <cstdint>

#include "norm/normalizer.cuh"

template <typename T, int WIDTH, int PACKS>
struct Chunk {
    // Loops over these are unrolled: an array stays in registers only if its indices are constants.
    float values[PACKS][WIDTH];
    float loose_value;

    int64_t first_pack;  // where in x this thread's first pack starts
    int64_t loose_at;    // where in x its loose value lies
    int pack_stride;     // values from one of its packs to the next
    int packs_held;
    bool holds_loose;

    // Loads x[start], ..., x[start + length - 1], each less the pivot.
    __device__ __forceinline__ Chunk(const T* x, int64_t start, int length, T pivot, int rank,
                                     int team) {
        const int head = min(length, static_cast<int>(-start & (WIDTH - 1)));
        const int packs = (length - head) / WIDTH;
        first_pack = start + head + rank * WIDTH;
        pack_stride = team * WIDTH;
        loose_at = start + rank + (rank < head ? 0 : packs * WIDTH);
        holds_loose = rank < length - packs * WIDTH;

        // Ask for everything before using anything: the loads then wait for memory together.
        Pack<T, WIDTH> loaded[PACKS] = {};
        packs_held = 0;
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            if (rank + p * team < packs) {
                loaded[p] = load_pack<WIDTH>(x + first_pack + p * pack_stride);
                packs_held = p + 1;
            }
        }
        const T loose = holds_loose ? x[loose_at] : T{};

        loose_value = to_float(loose) - to_float(pivot);
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                values[p][i] = to_float(loaded[p].values[i]) - to_float(pivot);
            }
        }
    }

    // Of this thread's values. A second pass over registers costs no memory traffic, and is cheaper
    // than Welford's division for every value.
    __device__ __forceinline__ Moments moments() const {
        const float count = packs_held * WIDTH + holds_loose;
        const float mean = per_value(sum([](float value) { return value; }), count);
        return {count, mean, sum([=](float value) { return (value - mean) * (value - mean); })};
    }

    __device__ __forceinline__ void store(T* y, Normalizer normalize) const {
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            Pack<T, WIDTH> pack;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) pack.values[i] = from_float<T>(normalize(values[p][i]));
            if (p < packs_held) store_pack(y + first_pack + p * pack_stride, pack);
        }
        if (holds_loose) y[loose_at] = from_float<T>(normalize(loose_value));
    }

    // The sum of term(value) over this thread's values.
    template <typename Term>
    __device__ __forceinline__ float sum(Term term) const {
        float total = holds_loose ? term(loose_value) : 0.0f;
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            float of_pack = term(values[p][0]);
#pragma unroll
            for (int i = 1; i < WIDTH; ++i) of_pack += term(values[p][i]);
            if (p < packs_held) total += of_pack;
        }
        return total;
    }
};
