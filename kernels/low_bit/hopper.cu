// Tokens times 1-bit or ternary weights on Hopper's wgmma. layer.cuh has the shapes.
//
// wgmma takes only its A operand from registers, so the weights are A and x is B: it computes y's
// transpose. A work tile has TOKENS tokens, and a slot of 16 rows for each of the WARPS consumer
// warps. One producer thread keeps a ring of stages filled, a group to a stage. A consumer unpacks
// half a group while the half before it is multiplied.
//
// With PERSISTENT, the blocks take the work tiles in turn, and TMA stores one while the next is
// multiplied. Otherwise a cluster of SPLITS blocks has one work tile and shares out its groups.
//
// Needs: sm_90a
#include "common/dependent_launch.cuh"
#include "hopper/roles.cuh"
#include "low_bit/hopper_epilogue.cuh"
#include "low_bit/running_scale.cuh"
#include "low_bit/staged_tile.cuh"
#include "low_bit/wgmma_tokens.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define WEIGHT_BITS 2
#define WEIGHT_MATRICES 1
#define BLOCK_TOKENS 128
#define CONSUMERS 2  // warpgroups
#define STAGES 4
#define SPLITS 2
#define PERSISTENT 0  // needs one split, one matrix, and rows that are a multiple of 8
#define SUMS_OVER_STAGES 0
#define BLOCKS_PER_SM 1
#endif

using T = ELEMENT;
constexpr int BITS = WEIGHT_BITS, MATRICES = WEIGHT_MATRICES, TOKENS = BLOCK_TOKENS;
using Block = Roles<CONSUMERS, BLOCKS_PER_SM>;
constexpr int WARPS = Block::CONSUMER_WARPS, BANDS = WARPS / MATRICES, ROWS = BANDS * TILE_ROWS;
using Sums = PartialSums<BANDS, MATRICES, TOKENS, SPLITS>;

struct Stage {
    Panel<TOKENS> x[GROUP / PANEL_COLUMNS];
    StagedTiles<BITS, BANDS> tiles[MATRICES];
    static constexpr int BYTES = sizeof(x) + MATRICES * StagedTiles<BITS, BANDS>::BYTES;
};

struct Shared {
#if PERSISTENT
    Stage stages[STAGES];
    Panel<TOKENS> y[CONSUMERS];
#elif SUMS_OVER_STAGES  // saves room, at the price of a barrier
    union {
        Stage stages[STAGES];
        Sums sums;
    };
#else
    Stage stages[STAGES];
    Sums sums;
#endif
    Ring<STAGES> ring;
    Barrier delivered;
};

// The shuffle changes nothing, but the assembler cannot see through it. It would otherwise work out
// the address again for each group, from a special register that is slow to read.
template <typename Object>
__device__ __forceinline__ Object& kept_in_register(Object& object, int lane) {
    const unsigned address = __shfl_sync(ALL_LANES, shared_address(&object), lane);
    return *static_cast<Object*>(__cvta_shared_to_generic(address));
}

// Neighbouring blocks take the same tokens, and so read the same x.
struct WorkTile {
    int first_token, first_row;

    __device__ WorkTile(unsigned index, unsigned rows) {
        const unsigned across = (rows + ROWS - 1) / ROWS;
        first_token = index / across * TOKENS, first_row = index % across * ROWS;
    }
};

// Fills a stage for each group of the block's share of `tile`. `n` counts them.
__device__ __forceinline__ void produce(Shared& shared, unsigned& n, const TensorMap& x,
                                        const WeightMaps (&weights)[MATRICES], WorkTile tile,
                                        Share share) {
#pragma unroll 1
    for (int group = share.first; group < share.first + share.count; ++group, ++n) {
        Barrier& landed = shared.ring.reserve(n, Stage::BYTES);
        Stage& stage = shared.stages[n % STAGES];
#pragma unroll
        for (int m = 0; m < MATRICES; ++m) {
            stage.tiles[m].start_load(weights[m], tile.first_row / TILE_ROWS, group, landed);
        }
        start_load(stage.x, x, {0, 0, tile.first_token, group * GROUP}, landed);
    }
}

// A consumer's place in the ring. With few tokens, every instruction of its loop counts, and this
// takes fewer than dividing a count by STAGES.
struct Cursor {
    unsigned stage = 0, parity = 0;

    __device__ __forceinline__ void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }

    // This stage's twin of a part of the first.
    template <typename Part>
    __device__ __forceinline__ const Part& find(const Part& first) const {
        const unsigned address = shared_address(&first) + stage * unsigned(sizeof(Stage));
        return *static_cast<const Part*>(__cvta_shared_to_generic(address));
    }

    // The same for x, from column k on. Only a descriptor's low word changes, in units of 16 bytes.
    __device__ __forceinline__ Descriptor<false> find_x(Descriptor<false> first, int k) const {
        const unsigned ahead = k / PANEL_COLUMNS * sizeof(Panel<TOKENS>) + k % PANEL_COLUMNS * 2;
        const unsigned low =
            unsigned(first.bits) + stage * unsigned(sizeof(Stage) / 16) + ahead / 16;
        asm("mov.b64 %0, {%1, %2};" : "=l"(first.bits) : "r"(low), "r"(unsigned(first.bits >> 32)));
        return first;
    }
};

// Multiplies the next `groups` stages, and leaves the warp's sums in `acc`. A scale goes into the
// weights in float16, where that is exact. bfloat16 would round them, so there it goes into the
// accumulators, and the tensor cores wait for that.
__device__ __forceinline__ void consume(float (&acc)[TOKENS / 2], Shared& shared, Cursor& cursor,
                                        int groups, unsigned slot) {
    const unsigned lane = threadIdx.x % WARP_SIZE, g = lane / 4;
    const unsigned to_pair_t = BatchCodes<BITS>::factor_for_pair(lane % 4);
    auto& tiles = shared.stages[0].tiles[slot % MATRICES];
    const auto& first_codes = kept_in_register(tiles.codes[slot / MATRICES][g], lane);
    const auto& first_scales = kept_in_register(tiles.scales[slot / MATRICES][g], lane);
    const Descriptor<false> first_x = describe<false>(shared.stages[0].x, 0, 0);
    RunningScale unit;
    if constexpr (!IS_HALF<T>) {
#pragma unroll
        for (float& each : acc) each = 0.0f;
    }
    unsigned previous = 0;
    __builtin_assume(groups > 0);  // a path around the loop can make ptxas serialize the products
#pragma unroll 1
    for (int group = 0; group < groups; ++group) {
        shared.ring.full[cursor.stage].wait(cursor.parity);
        const __half2 scales = cursor.find(first_scales);
        const BatchCodes<BITS> codes[] = {cursor.find(first_codes[0]), cursor.find(first_codes[1])};
        unsigned twos[2];
        const float2 factors = IS_HALF<T> ? float2{} : unit.advance(scales, twos);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            Batch a;
            if constexpr (IS_HALF<T>) {
                unpack_weights(a, codes[half], scales, to_pair_t);
            } else {
                codes[half].unpack_levels(a, to_pair_t, twos);
            }
#pragma unroll
            for (int step = 0; step < BATCH_STEPS; ++step) pin_fragment(a[step]);
            if (!IS_HALF<T> && half == 0) {
                wait_for_products<0>();
                pin(acc);
                rescale(acc, factors);
                pin(acc);
            }
            begin_products();
#pragma unroll
            for (int step = 0; step < BATCH_STEPS; ++step) {
                const int k = (half * BATCH_STEPS + step) * WGMMA_K;
                wgmma_tokens<T>(acc, a[step], cursor.find_x(first_x, k), group > 0 || k > 0);
            }
            commit_products();
            wait_for_products<1>();  // for the batch before, whose registers the next one takes
            if (half == 0 && group > 0 && lane == 0) shared.ring.empty[previous].arrive();
        }
        previous = cursor.stage;
        cursor.advance();
    }
    wait_for_products<0>();
    pin(acc);
    if (PERSISTENT && lane == 0) shared.ring.empty[previous].arrive();
    if constexpr (!IS_HALF<T>) rescale(acc, {0.5f * unit.scales.x, 0.5f * unit.scales.y});
}

// The two halves of a barrier for all the threads of a cluster, the producers' too.
__device__ __forceinline__ void arrive_in_cluster() {
    if (SPLITS > 1) asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ __forceinline__ void wait_for_cluster() {
    if (SPLITS > 1) asm volatile("barrier.cluster.wait;" ::: "memory");
}

__global__ void __launch_bounds__(Block::THREADS, BLOCKS_PER_SM)
#if SPLITS > 1
    __cluster_dims__(1, 1, SPLITS)
#endif
        low_bit_on_hopper(const __grid_constant__ TensorMap x,
                          const __grid_constant__ TensorMap codes,
                          const __grid_constant__ TensorMap scales,
#if WEIGHT_MATRICES == 2
                          const __grid_constant__ TensorMap up_codes,
                          const __grid_constant__ TensorMap up_scales,
#elif PERSISTENT
                      const __grid_constant__ TensorMap y_map,
#endif
                          const T* residual, T* y, int tokens, int rows, int groups) {
#if WEIGHT_MATRICES == 2
    const WeightMaps weights[] = {{codes, scales}, {up_codes, up_scales}};
#else
    const WeightMaps weights[] = {{codes, scales}};
#endif
    extern __shared__ Shared shared_memory[];
    Shared& shared = kept_in_register(shared_memory[0], 0);
    if (threadIdx.x < STAGES) {
        shared.ring.full[threadIdx.x].initialize(1);
        shared.ring.empty[threadIdx.x].initialize(WARPS);
        publish_barriers();
    } else if (threadIdx.x == WARP_SIZE) {
        prefetch_map(x);
        for (const WeightMaps& maps : weights) prefetch_map(maps.codes), prefetch_map(maps.scales);
#if PERSISTENT
        prefetch_map(y_map);
#endif
    } else if (SPLITS > 1 && threadIdx.x == 2 * WARP_SIZE) {
        shared.delivered.initialize(1);
        shared.delivered.arrive_and_expect(Sums::bytes_from_others());
        publish_barriers();
    }
    WorkTile tile(blockIdx.x, rows);
    const Share share(groups, SPLITS);
    __syncthreads();                             // the barriers are ready
    if (!SUMS_OVER_STAGES) arrive_in_cluster();  // so other blocks may send their sums

    const unsigned warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP_SIZE, 0);
    if (warp < 4) {
        Block::become_producer();
        wait_for_earlier_kernels();
        let_next_kernel_start();
        if (threadIdx.x == 0) {
            unsigned n = 0, index = blockIdx.x;
            do {
                produce(shared, n, x, weights, tile, share);
                tile = WorkTile(index += gridDim.x, rows);
            } while (PERSISTENT && tile.first_token < tokens);
        }
        __syncwarp();
        if (SUMS_OVER_STAGES) arrive_in_cluster();
        wait_for_cluster();
    } else {
        Block::become_consumer();
        const Output<T, MATRICES> output{y, residual, tokens, rows};
        const unsigned slot = warp - 4;
        Cursor cursor;
        float acc[TOKENS / 2];
        wait_for_earlier_kernels();
        let_next_kernel_start();
#if PERSISTENT
        const int consumer = slot / 4;
#pragma unroll 1
        for (unsigned index = blockIdx.x; tile.first_token < tokens;) {
            consume(acc, shared, cursor, groups, slot);
            if (residual != nullptr) {
                add_residual(acc, output, tile.first_token, tile.first_row + slot * TILE_ROWS);
            }
            const Corner corner{0, 0, tile.first_token, tile.first_row + consumer * WGMMA_M};
            store_by_tma<T>(acc, shared.y[consumer], y_map, corner, consumer);
            tile = WorkTile(index += gridDim.x, rows);
        }
        if (threadIdx.x % WARPGROUP == 0) wait_for_stores<0>();  // the panel must outlive its copy
#else
        consume(acc, shared, cursor, share.count, slot);
        if (SUMS_OVER_STAGES) {  // every warp of every block must have left the stages
            sync_warpgroups<CONSUMERS>();
            arrive_in_cluster();
        }
        wait_for_cluster();
        shared.sums.send(acc, slot, shared.delivered);
        sync_warpgroups<CONSUMERS>();              // this block's parts are in place
        if (SPLITS > 1) shared.delivered.wait(0);  // and the others' too
        shared.sums.finish(output, threadIdx.x - WARPGROUP, tile.first_token, tile.first_row);
#endif
    }
}
