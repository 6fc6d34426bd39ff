// SwiGLU: y = silu(gate) * up.
//
//   gate, up  one shape, any strides: usually the two halves of one projection's rows
//   y         the same shape, contiguous
//
// A thread takes PACKS packs of y, and computes in float32.
//
// Instance: swiglu<__half, 8, 2, 2, 1>
// Instance: swiglu<float, 4, 1, 1, 2>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"
#include "transformer/silu.cuh"

template <typename T, int WIDTH, int GATE_DIMS, int UP_DIMS, int PACKS>
__global__ void swiglu(const T* gate, const T* up, Pack<T, WIDTH>* y, unsigned packs,
                       Walk<GATE_DIMS> in_gate, Walk<UP_DIMS> in_up) {
    Pack<T, WIDTH> gates[PACKS], ups[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        const unsigned i = pack_number<PACKS>(p);
        if (i >= packs) break;
        gates[p] = load_pack<WIDTH>(gate + in_gate.offset(i));
        ups[p] = load_pack<WIDTH>(up + in_up.offset(i));
    }
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        const unsigned i = pack_number<PACKS>(p);
        if (i >= packs) break;
        Pack<T, WIDTH> result;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            const float opened = silu(to_float(gates[p].values[k]));
            result.values[k] = from_float<T>(opened * to_float(ups[p].values[k]));
        }
        y[i] = result;
    }
}
