// SwiGLU: y = silu(gate) * up.
//
//   gate, up  one shape, any strides: usually the two halves of one projection's rows
//   y         the same shape, contiguous
//
// A thread takes VECTORS vectors of y, and computes in float32.
//
// Instance: swiglu<__half, 8, 2, 2, 1>
// Instance: swiglu<float, 4, 1, 1, 2>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"
#include "transformer/silu.cuh"

template <typename T, int WIDTH, int GATE_DIMS, int UP_DIMS, int VECTORS>
__global__ void swiglu(const T* gate, const T* up, Pack<T, WIDTH>* y, unsigned vectors,
                       OffsetCalculator<GATE_DIMS> in_gate, OffsetCalculator<UP_DIMS> in_up) {
    Pack<T, WIDTH> gates[VECTORS], ups[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const unsigned i = vector_index<VECTORS>(v);
        if (i >= vectors) break;
        gates[v] = load_pack<WIDTH>(gate + in_gate.offset(i));
        ups[v] = load_pack<WIDTH>(up + in_up.offset(i));
    }
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        const unsigned i = vector_index<VECTORS>(v);
        if (i >= vectors) break;
        Pack<T, WIDTH> result;
#pragma unroll
        for (int k = 0; k < WIDTH; ++k) {
            const float opened = silu(to_float(gates[v].values[k]));
            result.values[k] = from_float<T>(opened * to_float(ups[v].values[k]));
        }
        y[i] = result;
    }
}
