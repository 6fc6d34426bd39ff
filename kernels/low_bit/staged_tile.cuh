// Packed tiles in shared memory, and how they become wgmma's A operand.
//
// wgmma reads x itself, so the columns cannot come in any order, as they do in multiply.cuh. It
// wants each step's 16 columns spread over the four lanes of a row, and the format keeps them with
// one. So each lane reads all four lanes' codes, and shifts its own part into place.
//
// Needs: sm_90a
#pragma once

#include "hopper/wgmma.cuh"
#include "low_bit/format.cuh"

// A batch of products takes half a group. These are its A fragments; [i] is of row 2g + i % 2.
constexpr int BATCH_STEPS = GROUP / 2 / WGMMA_K;
using Batch = unsigned[BATCH_STEPS][4];

// Half a group of rows 2g and 2g + 1.
template <int BITS>
struct BatchCodes {
    Pack<unsigned, 4> vectors[BITS];

    // Multiplying by this shifts a word by t pairs, on other units than the masks keep busy.
    static __device__ __forceinline__ unsigned factor_for_pair(int t) {
        unsigned factor = 1 << BITS * t;
        asm volatile("" : "+r"(factor));  // or the compiler would turn it back into a shift
        return factor;
    }

    // The word that has register i's codes at the top of its halves: pair t or t + 4 of a step's 8.
    __device__ __forceinline__ unsigned shifted(int step, int i, unsigned to_pair_t) const {
        const int row = i % 2, word = BITS == 2 ? 2 * row + step % 2 : step / 2 * 2 + row;
        const int pair = (BITS == 2 ? 0 : 8 * (step % 2)) + 4 * (i / 2);
        return vectors[step * BITS / BATCH_STEPS].values[word] * (to_pair_t << BITS * pair);
    }

    // Levels of -2, 0 and +2, as `doubled_pair` makes them.
    __device__ __forceinline__ void unpack_levels(Batch& a, unsigned to_pair_t,
                                                  const unsigned (&twos)[2]) const {
#pragma unroll
        for (int step = 0; step < BATCH_STEPS; ++step) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                a[step][i] = doubled_pair<BITS>(shifted(step, i, to_pair_t), 0, twos[i % 2]);
            }
        }
    }
};

// Multiplies each row's float16 values by its own half of `factors`.
__device__ __forceinline__ void multiply_rows(Batch& a, __half2 factors) {
#pragma unroll
    for (int step = 0; step < BATCH_STEPS; ++step) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            __half2& pair = reinterpret_cast<__half2&>(a[step][i]);
            pair = __hmul2(pair, i % 2 == 0 ? __low2half2(factors) : __high2half2(factors));
        }
    }
}

// The weights themselves, exactly, in float16. With 1 bit, a weight is its scale with a new sign.
__device__ __forceinline__ void unpack_weights(Batch& a, const BatchCodes<1>& codes, __half2 scales,
                                               unsigned to_pair_t) {
    const __half2 of_row[2] = {__low2half2(scales), __high2half2(scales)};
#pragma unroll
    for (int step = 0; step < BATCH_STEPS; ++step) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            asm("lop3.b32 %0, %1, %2, %3, 0x6a;"  // (shifted & SIGNS) ^ scale
                : "=r"(a[step][i])
                : "r"(codes.shifted(step, i, to_pair_t)), "n"(SIGNS),
                  "r"(reinterpret_cast<const unsigned&>(of_row[i % 2])));
        }
    }
}

// A ternary weight is its doubled level times half its scale. Only below 2^-13 can halving round a
// scale. Such a row takes its whole scale, and is halved afterwards.
__device__ __forceinline__ void unpack_weights(Batch& a, const BatchCodes<2>& codes, __half2 scales,
                                               unsigned to_pair_t) {
    const __half2 halves = __hmul2_rn(scales, __float2half2_rn(0.5f));
    const __half2 rest = __hsub2_rn(scales, halves), rounded = __hne2(rest, halves);  // 1 or 0
    codes.unpack_levels(a, to_pair_t, {TWOS, TWOS});
    multiply_rows(a, __hfma2(rounded, rest, halves));
    if (__any_sync(ALL_LANES, reinterpret_cast<const unsigned&>(rounded))) {
        multiply_rows(a, __hfma2(rounded, __float2half2_rn(-0.5f), __float2half2_rn(1.0f)));
    }
}

// To TMA, a band is a row of a matrix, and a group is some of its columns.
struct WeightMaps {
    const TensorMap &codes, &scales;
};

// One group of BANDS bands. Those past the last are zeros.
template <int BITS, int BANDS>
struct alignas(128) StagedTiles {
    BatchCodes<BITS> codes[BANDS][TILE_ROWS / 2][2];
    __half2 scales[BANDS][TILE_ROWS / 2];
    static constexpr int BYTES = sizeof(codes) + sizeof(scales);

    __device__ __forceinline__ void start_load(WeightMaps maps, int first_band, int group,
                                               Barrier& landed) {
        ::start_load(codes, maps.codes, first_band, group * Tiles<BITS>::WORDS, landed);
        ::start_load(scales, maps.scales, first_band, group * TILE_ROWS, landed);
    }
};
