// A few tokens times 1-bit or ternary weights, on the tensor cores. layer.cuh has the shapes.
//
// Block (i, j) takes BANDS bands of 16 rows, and tokens 8j to 8j + 7. Its warps take the groups in
// turn, and add up their parts at the end. Nothing is used twice, so nothing is staged in shared
// memory: a warp loads DEPTH groups straight into registers, and then multiplies them.
//
// Instance: gemv<__half, 1, 1, 2, 8, 4>
// Instance: gemv<__half, 2, 2, 1, 8, 4>
#include "common/dependent_launch.cuh"
#include "low_bit/layer.cuh"
#include "low_bit/multiply.cuh"

// Adds groups `group`, `group` + WARPS and so on: DEPTH at a time, then what is left in fewer.
template <int DEPTH, int WARPS, typename T, int BITS, int SLOTS>
__device__ __forceinline__ void add_groups(float (&acc)[SLOTS][1][4],
                                           const Tiles<BITS> (&bands)[SLOTS], const T* lane_x,
                                           int group, int groups) {
#pragma unroll 1
    for (; group + (DEPTH - 1) * WARPS < groups; group += DEPTH * WARPS) {
        // All the loads come first, so that they wait for memory together.
        Fragment<BITS> fragments[DEPTH][SLOTS];
        Chunk chunks[DEPTH][LANE_CHUNKS];
#pragma unroll
        for (int d = 0; d < DEPTH; ++d) {
#pragma unroll
            for (int slot = 0; slot < SLOTS; ++slot) {
                fragments[d][slot] = bands[slot].from(group).fragment(d * WARPS);
            }
            const T* values = lane_x + size_t(group) * GROUP + d * WARPS * GROUP;
#pragma unroll
            for (int c = 0; c < LANE_CHUNKS; ++c) {
                chunks[d][c] = reinterpret_cast<const Chunk*>(values)[c];
            }
        }
#pragma unroll
        for (int d = 0; d < DEPTH; ++d) {
            multiply_group<T>(acc, fragments[d], [&](int, int c) { return chunks[d][c]; });
        }
    }
    if constexpr (DEPTH > 1) add_groups<DEPTH / 2, WARPS>(acc, bands, lane_x, group, groups);
}

// Starts bringing a band's first groups into L2. That may overlap the kernel before, even one that
// writes them: a prefetch gives this kernel no values.
template <int WARPS, int BITS>
__device__ __forceinline__ void prefetch(Tiles<BITS> band, int groups) {
#if __CUDA_ARCH__ >= 900
    constexpr int LINE_WORDS = 32, LINES = Tiles<BITS>::WORDS / LINE_WORDS;
    groups = min(groups, 32);  // with more, deep layers were slower
#pragma unroll 1
    for (int line = threadIdx.x; line < groups * LINES; line += WARPS * WARP_SIZE) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(band.codes + line * LINE_WORDS));
    }
    if (threadIdx.x < groups) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(band.from(threadIdx.x).scales));
    }
#endif
}

// The bounds ask for 16 warps on each SM, which leaves a thread 128 registers.
template <typename T, int BITS, int MATRICES, int BANDS, int WARPS, int DEPTH>
__global__ void __launch_bounds__(WARPS* WARP_SIZE, 16 / WARPS)
    gemv(const T* x, const unsigned* codes, const __half* scales, const unsigned* up_codes,
         const __half* up_scales, const T* residual, T* y, int tokens, int rows, int groups) {
    constexpr int SLOTS = BANDS * MATRICES;
    const int warp = threadIdx.x / WARP_SIZE, g = threadIdx.x % WARP_SIZE / 4, t = threadIdx.x % 4;
    const int first_band = blockIdx.x * BANDS, first_token = blockIdx.y * TILE_TOKENS;

    const Weights<BITS, MATRICES> weights{{codes, scales}, {up_codes, up_scales}, rows, groups};
    Tiles<BITS> bands[SLOTS];
#pragma unroll
    for (int slot = 0; slot < SLOTS; ++slot) bands[slot] = weights.band(first_band, slot);

    // mma always takes 8 tokens. Lanes with no token of their own repeat the last one.
    const size_t token = min(first_token + g, tokens - 1);
    const T* lane_x = x + token * groups * GROUP + t * LANE_COLUMNS;
    float acc[SLOTS][1][4] = {};
#pragma unroll
    for (int slot = 0; slot < SLOTS; ++slot) prefetch<WARPS>(bands[slot], groups);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    add_groups<DEPTH, WARPS>(acc, bands, lane_x, warp, groups);

    __shared__ WarpSums<WARPS, SLOTS, TILE_TOKENS> sums;
#pragma unroll
    for (int slot = 0; slot < SLOTS; ++slot) {
        sums.put(slot, 2 * t, acc[slot][0][0], acc[slot][0][2]);
        sums.put(slot, 2 * t + 1, acc[slot][0][1], acc[slot][0][3]);
    }
    sums.finish(Output<T, MATRICES>{y, residual, tokens, rows}, first_token, first_band);
}
