// What the low-bit kernels compute, and the arguments that they all take.
//
//   MATRICES = 1:  y = x W' + residual         (residual may be null)
//   MATRICES = 2:  y = silu(x W') * (x U')     (W is the gate, and U is "up")
//
//   x            [tokens, 128 * groups], contiguous, starting at a multiple of 16 bytes
//   W, U         [rows, 128 * groups], packed as format.cuh says
//   y, residual  [tokens, rows], contiguous, starting at a multiple of 16 bytes
//
// A band is 16 rows of a matrix: `groups` tiles in a row. The kernels number the bands that they
// multiply as slots. With two matrices, the slots take the gate's and up's bands in turn, so that
// one thread ends up with both halves of an output.
#pragma once

#include "fusion/functions.cuh"
#include "low_bit/format.cuh"

template <int BITS, int MATRICES>
struct Weights {
    Tiles<BITS> first, second;
    int rows, groups;

    // A slot past the end repeats the last band. That is safe to read, and nothing of it is stored.
    __device__ __forceinline__ Tiles<BITS> band(int first_band, int slot) const {
        const int band = min(first_band + slot / MATRICES, (rows - 1) / TILE_ROWS);
        return (slot % MATRICES == 0 ? first : second).from(size_t(band) * groups);
    }
};

template <typename T, int MATRICES>
struct Output {
    T* y;
    const T* residual;
    int tokens, rows;

    // `doubled` has each matrix's sum, made from levels of -2, 0 and +2.
    static __device__ __forceinline__ float activate(const float (&doubled)[MATRICES]) {
        const float value = 0.5f * doubled[0];
        if constexpr (MATRICES == 2) return value * quick_sigmoid(value) * (0.5f * doubled[1]);
        return value;
    }

    // Stores WIDTH neighbouring rows of a token. WIDTH must divide both `row` and `rows`.
    template <int WIDTH>
    __device__ __forceinline__ void store(int token, int row,
                                          const float (&doubled)[WIDTH][MATRICES]) const {
        if (token >= tokens || row >= rows) return;
        const size_t place = size_t(token) * rows + row;
        Pack<T, WIDTH> values = {};
        if (MATRICES == 1 && residual != nullptr) values = load_pack<WIDTH>(residual + place);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            values.values[i] = from_float<T>(activate(doubled[i]) + to_float(values.values[i]));
        }
        store_pack(y + place, values);
    }
};

// The same for any number of rows.
template <typename T, int MATRICES, int WIDTH>
__device__ __forceinline__ void store_rows(Output<T, MATRICES> output, int token, int row,
                                           const float (&doubled)[WIDTH][MATRICES]) {
    if (output.rows % WIDTH == 0) return output.store(token, row, doubled);
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
        output.store(token, row + i, reinterpret_cast<const float (&)[1][MATRICES]>(doubled[i]));
    }
}

// Split-K: the blocks along the grid's z each take an even share of the groups, one or more.
struct Share {
    int first, count;

    __device__ explicit Share(int groups, unsigned splits = gridDim.z)
        : first(groups * blockIdx.z / splits), count(groups * (blockIdx.z + 1) / splits - first) {}
};

// For kernels whose warps each sum some of the groups: their parts meet here, in shared memory.
template <int WARPS, int SLOTS, int TOKENS>
struct alignas(8) WarpSums {
    static constexpr int PADDING = 4;  // puts the tokens that a warp writes at once in other banks
    float parts[WARPS][SLOTS][TOKENS][TILE_ROWS + PADDING];

    // The sums of this lane's two rows.
    __device__ __forceinline__ void put(int slot, int token, float even_row, float odd_row) {
        const int warp = threadIdx.x / WARP_SIZE, g = threadIdx.x % WARP_SIZE / 4;
        store_pack<2>(&parts[warp][slot][token][2 * g], Pack<float, 2>{even_row, odd_row});
    }

    // The whole block calls this. The order of the additions is fixed, so results repeat exactly.
    template <typename T, int MATRICES>
    __device__ __forceinline__ void finish(Output<T, MATRICES> output, int first_token,
                                           int first_band) const {
        __syncthreads();  // every warp has put its parts before any thread adds them up
        constexpr int ROWS = SLOTS / MATRICES * TILE_ROWS;
        const unsigned outputs = min(TOKENS, output.tokens - first_token) * ROWS;
#pragma unroll 1
        for (unsigned i = threadIdx.x; i < outputs; i += WARPS * WARP_SIZE) {
            const unsigned token = i / ROWS, row = i % ROWS;
            float sums[1][MATRICES] = {};
#pragma unroll
            for (int matrix = 0; matrix < MATRICES; ++matrix) {
                const unsigned slot = row / TILE_ROWS * MATRICES + matrix;
#pragma unroll
                for (int warp = 0; warp < WARPS; ++warp) {
                    sums[0][matrix] += parts[warp][slot][token][row % TILE_ROWS];
                }
            }
            output.store(first_token + token, first_band * TILE_ROWS + row, sums);
        }
    }
};
