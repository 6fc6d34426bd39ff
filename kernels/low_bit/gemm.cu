// Many tokens times 1-bit or ternary weights, on the tensor cores. layer.cuh has the shapes.
//
// Block (i, j) takes WARPS * BANDS bands of 16 rows, and 8 * TOKEN_TILES tokens. Each warp has its
// own bands and all of the tokens, so it unpacks a weight once and uses it TOKEN_TILES times. The
// block loops over the groups, with the next STAGES - 1 on their way to shared memory. The weights
// stay packed there, and become floats only in registers.
//
// Instance: gemm<__half, 2, 1, 2, 4, 8, 3>
// Instance: gemm<__half, 1, 2, 1, 4, 4, 2>
#include "common/async_copy.cuh"
#include "low_bit/layer.cuh"
#include "low_bit/multiply.cuh"

constexpr int GROUP_CHUNKS = GROUP / CHUNK_COLUMNS;

// One group of everything that the block multiplies.
template <int BITS, int SLOTS, int TOKENS>
struct Stage {
    Chunk x[TOKENS][GROUP_CHUNKS];
    unsigned codes[SLOTS][Tiles<BITS>::WORDS];
    __half scales[SLOTS][TILE_ROWS];
};

// Where lane t's chunk c lies in a token's row of a stage. Eight lanes read at once: four values of
// t, for an even and an odd token. This order gives them eight different sets of banks.
__device__ __forceinline__ unsigned place_of_chunk(unsigned token, unsigned t, unsigned c) {
    return 4 * (c ^ (token % 2)) + t;
}

// Starts the copies of one group of x. Tokens past the end repeat the last one.
template <int THREADS, typename T, int TOKENS>
__device__ __forceinline__ void copy_x(Chunk (&staged)[TOKENS][GROUP_CHUNKS], const T* x,
                                       int last_token, int columns) {
    constexpr int TOKENS_AT_ONCE = THREADS / GROUP_CHUNKS;
    static_assert(TOKENS % TOKENS_AT_ONCE == 0, "every thread copies the same number of chunks");
    const unsigned t = threadIdx.x % 4, c = threadIdx.x % GROUP_CHUNKS / 4;
#pragma unroll
    for (int i = 0; i < TOKENS; i += TOKENS_AT_ONCE) {
        const int token = i + threadIdx.x / GROUP_CHUNKS;
        const T* row = x + size_t(min(token, last_token)) * columns;
        copy_16_async(&staged[token][place_of_chunk(token, t, c)],
                      row + t * LANE_COLUMNS + c * CHUNK_COLUMNS);
    }
}

// A warp starts the copies of one tile, 16 bytes a lane.
template <int BITS>
__device__ __forceinline__ void copy_tile(unsigned* codes, __half* scales, Tiles<BITS> tile) {
    const unsigned lane = threadIdx.x % WARP_SIZE;
    if (4 * lane < Tiles<BITS>::WORDS) copy_16_async(codes + 4 * lane, tile.codes + 4 * lane);
    if (8 * lane < TILE_ROWS) copy_16_async(scales + 8 * lane, tile.scales + 8 * lane);
}

template <typename T, int BITS, int MATRICES, int BANDS, int WARPS, int TOKEN_TILES, int STAGES>
__global__ void __launch_bounds__(WARPS* WARP_SIZE)
    gemm(const T* __restrict__ x, const unsigned* __restrict__ codes,
         const __half* __restrict__ scales, const unsigned* __restrict__ up_codes,
         const __half* __restrict__ up_scales, const T* __restrict__ residual, T* __restrict__ y,
         int tokens, int rows, int groups) {
    constexpr int SLOTS = BANDS * MATRICES, TOKENS = TOKEN_TILES * TILE_TOKENS;
    extern __shared__ Chunk shared_memory[];
    auto* stages = reinterpret_cast<Stage<BITS, WARPS * SLOTS, TOKENS>*>(shared_memory);
    const int warp = threadIdx.x / WARP_SIZE, g = threadIdx.x % WARP_SIZE / 4, t = threadIdx.x % 4;
    const int first_band = (blockIdx.x * WARPS + warp) * BANDS, first_token = blockIdx.y * TOKENS;
    const int first_slot = warp * SLOTS, columns = groups * GROUP;
    const Weights<BITS, MATRICES> weights{{codes, scales}, {up_codes, up_scales}, rows, groups};
    x += size_t(first_token) * columns;

    // Past the last group it commits no copies, which keeps the count that the wait relies on.
    const auto start_copies = [&](unsigned group) {
        if (group < groups) {
            auto& stage = stages[group % STAGES];
            copy_x<WARPS * WARP_SIZE>(stage.x, x + group * GROUP, tokens - 1 - first_token,
                                      columns);
#pragma unroll
            for (int slot = 0; slot < SLOTS; ++slot) {
                copy_tile(stage.codes[first_slot + slot], stage.scales[first_slot + slot],
                          weights.band(first_band, slot).from(group));
            }
        }
        commit_copies();
    };

    float acc[SLOTS][TOKEN_TILES][4] = {};
#pragma unroll
    for (int group = 0; group < STAGES - 1; ++group) start_copies(group);
#pragma unroll 1
    for (unsigned group = 0; group < groups; ++group) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();  // this group has landed, and every warp has left the stage refilled next
        start_copies(group + STAGES - 1);

        const auto& stage = stages[group % STAGES];
        const Tiles<BITS> staged{stage.codes[first_slot], stage.scales[first_slot]};
        Fragment<BITS> fragments[SLOTS];
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) fragments[slot] = staged.fragment(slot);
        multiply_group<T>(acc, fragments, [&](int n, int c) {
            return stage.x[n * TILE_TOKENS + g][place_of_chunk(g, t, c)];
        });
    }

    const Output<T, MATRICES> output{y, residual, tokens, rows};
#pragma unroll
    for (int band = 0; band < BANDS; ++band) {
#pragma unroll
        for (int n = 0; n < TOKEN_TILES; ++n) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                float sums[MATRICES];
#pragma unroll
                for (int m = 0; m < MATRICES; ++m) sums[m] = acc[band * MATRICES + m][n][i];
                output.store(first_token + n * TILE_TOKENS + 2 * t + i % 2,
                             (first_band + band) * TILE_ROWS + 2 * g + i / 2, sums);
            }
        }
    }
}
