// A row norm's weights or biases for one vector of x. They may be of a wider type than x.
#pragma once

#include "common/words.cuh"

// They wait in registers as they were loaded. Eight float32 ones take two loads.
template <typename P, int WIDTH>
struct Parameters {
    static constexpr int AT_ONCE = WIDTH * sizeof(P) > 16 ? WIDTH / 2 : WIDTH;
    Words<P, AT_ONCE> parts[WIDTH / AT_ONCE];

    __device__ __forceinline__ void load(const P* from) {
#pragma unroll
        for (int part = 0; part < WIDTH / AT_ONCE; ++part) parts[part].load(from + part * AT_ONCE);
    }

    __device__ __forceinline__ float operator[](int i) const {
        return parts[i / AT_ONCE][i % AT_ONCE];
    }
};
