// A chunk is a run of neighbouring values of one plane, held in the registers of some threads:
// a subwarp or a block.
//
// A chunk may start anywhere, but a vector only at a multiple of WIDTH. So a chunk has three parts:
//
//      head | vector 0 | vector 1 | vector 2 | ... | last vector | tail
//
// Thread `rank` of the `threads` holds vectors rank, rank + threads and so on, at most VECTORS of
// them. The loose values of the head and the tail go to the first threads, one each, so there must
// be at least 2 * WIDTH. x and y themselves must start at a multiple of a vector's size.
#pragma once

#include <cstdint>

#include "common/words.cuh"
#include "instance_norm/normalizer.cuh"

template <typename T, int WIDTH, int VECTORS>
struct Chunk {
    // Loops over these are unrolled: an array stays in registers only if its indices are constants.
    float values[VECTORS][WIDTH];
    float loose_value;
    float pivot;

    int64_t first_vector;  // where in x this thread's first vector starts
    int64_t loose_at;      // where in x its loose value lies
    int vector_stride;     // values from one of its vectors to the next
    int vectors_held;
    bool holds_loose;

    // Loads x[start], ..., x[start + length - 1], each less `origin`, which becomes the pivot.
    __device__ __forceinline__ Chunk(const T* x, int64_t start, int length, T origin, int rank,
                                     int threads) {
        const int head = min(length, static_cast<int>(-start & (WIDTH - 1)));
        const int vectors = (length - head) / WIDTH;
        first_vector = start + head + rank * WIDTH;
        vector_stride = threads * WIDTH;
        loose_at = start + rank + (rank < head ? 0 : vectors * WIDTH);
        holds_loose = rank < length - vectors * WIDTH;

        // Ask for everything before using anything: the loads then wait for memory together.
        Words<T, WIDTH> loaded[VECTORS];
        vectors_held = 0;
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            if (rank + v * threads < vectors) {
                loaded[v].load(x + first_vector + v * vector_stride);
                vectors_held = v + 1;
            }
        }
        const T loose = holds_loose ? x[loose_at] : T{};

        pivot = to_float(origin);
        loose_value = to_float(loose) - pivot;
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) values[v][i] = loaded[v][i] - pivot;
        }
    }

    // Of this thread's values. A second pass over registers costs no memory traffic, and is cheaper
    // than Welford's division for every value.
    __device__ __forceinline__ Moments moments() const {
        const float count = vectors_held * WIDTH + holds_loose;
        const float mean = per_value(sum([](float value) { return value; }), count);
        return {count, mean, sum([=](float value) { return (value - mean) * (value - mean); })};
    }

    __device__ __forceinline__ void store(T* y, Normalizer normalize) const {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            Pack<T, WIDTH> vector;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i)
                vector.values[i] = from_float<T>(normalize(values[v][i]));
            if (v < vectors_held) store_global(y + first_vector + v * vector_stride, vector);
        }
        if (holds_loose) y[loose_at] = from_float<T>(normalize(loose_value));
    }

    // The sum of term(value) over this thread's values.
    template <typename Term>
    __device__ __forceinline__ float sum(Term term) const {
        float total = holds_loose ? term(loose_value) : 0.0f;
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            float of_vector = term(values[v][0]);
#pragma unroll
            for (int i = 1; i < WIDTH; ++i) of_vector += term(values[v][i]);
            if (v < vectors_held) total += of_vector;
        }
        return total;
    }
};
