// Tokens times 1-bit or ternary weights without tensor cores: for float32, and for bfloat16 before
// sm_80. layer.cuh has the shapes.
//
// Block (i, j) takes one band of 16 rows, and TOKENS tokens. Its warps take the groups in turn. A
// lane multiplies its own fragment of each tile, and the four lanes of a row add up at the end.
//
// Instance: cuda_cores<float, 2, 1, 8, 1>
// Instance: cuda_cores<__nv_bfloat16, 1, 2, 4, 8>
#include "low_bit/layer.cuh"

// The dot product of a lane's 32 doubled levels in one row with 32 values of x.
template <int BITS>
__device__ __forceinline__ float dot(const Fragment<BITS>& fragment, int row,
                                     const float (&x)[LANE_COLUMNS]) {
    float sum = 0.0f;
#pragma unroll
    for (int pair = 0; pair < LANE_COLUMNS / 2; ++pair) {
        // A bfloat16 is the upper half of a float32.
        const unsigned levels = fragment.doubled(row, pair);
        sum += __uint_as_float(levels << 16) * x[2 * pair];
        sum += __uint_as_float(levels & 0xffff0000u) * x[2 * pair + 1];
    }
    return sum;
}

template <typename T>
__device__ __forceinline__ void load_columns(float (&values)[LANE_COLUMNS], const T* x) {
    constexpr int WIDTH = 16 / sizeof(T);
#pragma unroll
    for (int first = 0; first < LANE_COLUMNS; first += WIDTH) {
        const Pack<T, WIDTH> vector = load_pack<WIDTH>(x + first);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) values[first + i] = to_float(vector.values[i]);
    }
}

template <typename T, int BITS, int MATRICES, int WARPS, int TOKENS>
__global__ void __launch_bounds__(WARPS* WARP_SIZE)
    cuda_cores(const T* __restrict__ x, const unsigned* __restrict__ codes,
               const __half* __restrict__ scales, const unsigned* __restrict__ up_codes,
               const __half* __restrict__ up_scales, const T* __restrict__ residual,
               T* __restrict__ y, int tokens, int rows, int groups) {
    const int band = blockIdx.x, first_token = blockIdx.y * TOKENS, t = threadIdx.x % 4;
    const Weights<BITS, MATRICES> weights{{codes, scales}, {up_codes, up_scales}, rows, groups};

    float acc[MATRICES][TOKENS][2] = {};
#pragma unroll 1
    for (int group = threadIdx.x / WARP_SIZE; group < groups; group += WARPS) {
        Fragment<BITS> fragments[MATRICES];
#pragma unroll
        for (int m = 0; m < MATRICES; ++m) fragments[m] = weights.band(band, m).fragment(group);
#pragma unroll
        for (int n = 0; n < TOKENS; ++n) {
            const size_t token = min(first_token + n, tokens - 1);
            float values[LANE_COLUMNS];
            load_columns(values, x + (token * groups + group) * GROUP + t * LANE_COLUMNS);
#pragma unroll
            for (int m = 0; m < MATRICES; ++m) {
                acc[m][n][0] += __low2float(fragments[m].scales) * dot(fragments[m], 0, values);
                acc[m][n][1] += __high2float(fragments[m].scales) * dot(fragments[m], 1, values);
            }
        }
    }

    __shared__ WarpSums<WARPS, MATRICES, TOKENS> sums;
#pragma unroll
    for (int m = 0; m < MATRICES; ++m) {
#pragma unroll
        for (int n = 0; n < TOKENS; ++n) {
            const float even_row = warp_sum(acc[m][n][0], 4);
            const float odd_row = warp_sum(acc[m][n][1], 4);
            if (t == 0) sums.put(m, n, even_row, odd_row);
        }
    }
    sums.finish(Output<T, MATRICES>{y, residual, tokens, rows}, first_token, band);
}
