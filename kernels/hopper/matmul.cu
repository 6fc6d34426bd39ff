// C = A * B in half precision on Hopper, for each matrix of a batch.
//
//   a, b, c_map   maps of A [m, k], B [k, n] and C [m, n]. slices.cuh explains a_edge and b_edge
//   workspace     float32 partial sums of the tiles that are split along k, or null
//
// A persistent block takes work tile after work tile, as matmul/schedule.cuh hands them out. Its
// producer keeps a ring of stages filled with slices of A and B, and runs ahead into the next tile
// while the consumers write the last. A consumer warpgroup holds one or two *strips* of the tile in
// its registers. A strip is what one wgmma computes: 64 rows, of any multiple of 16 columns.
//
// So a tile's width can fit a matrix closely, but its height cannot. Where the height matters more,
// A and B are SWAPPED: wgmma computes B^T * A^T, a strip is 64 columns, and the epilogue transposes
// it. 270 rows then take two tiles of 144, and not three of 128.
//
// The CLUSTER blocks of a cluster take neighbouring tiles, 1, 2 or 4 down and across. The blocks
// that need the same slice load an equal part of it each, for all.
//
// Needs: sm_90a

#include "common/dependent_launch.cuh"
#include "hopper/epilogue.cuh"
#include "hopper/roles.cuh"
#include "hopper/slices.cuh"
#include "matmul/problem.cuh"
#include "matmul/schedule.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define A_TRANSPOSED false  // stored as [k, m]
#define B_TRANSPOSED false  // stored as [n, k]
#define RAGGED false        // the rows of C do not start at multiples of 16 bytes
#define SWAPPED false
#define TILE_M 128
#define TILE_N 256
#define TILE_K 64
#define STAGES 4
#define EPILOGUE_PANELS 2
#define CLUSTER 2
#define MIN_BLOCKS 1
#endif

using T = ELEMENT;

using Strip = float[(SWAPPED ? TILE_M : TILE_N) / 2];
constexpr int STRIPS = (SWAPPED ? TILE_N : TILE_M) / WGMMA_M;
// Four consumers would each have too few registers.
constexpr int STRIPS_EACH = STRIPS == 4 ? 2 : 1, CONSUMERS = STRIPS / STRIPS_EACH;
static_assert(TILE_K == PANEL_COLUMNS);
using Block = Roles<CONSUMERS>;

struct Stage {
    Slice<TILE_M, A_TRANSPOSED> a;
    Slice<TILE_N, !B_TRANSPOSED> b;
};

struct Shared {
    Stage stages[STAGES];
    Epilogue<EPILOGUE_PANELS> epilogues[Block::CONSUMER_WARPS];
    Ring<STAGES> ring;
};

// How the blocks of a cluster lie in their work tile. They are numbered down its columns.
struct ClusterShape {
    unsigned down, across;

    __device__ unsigned row() const {
        return blockIdx.x % CLUSTER % down;
    }

    __device__ unsigned column() const {
        return blockIdx.x % CLUSTER / down;
    }

    // Blocks side by side need the same slices of A, and those one above another of B.
    __device__ Sharing sharing_a() const {
        const unsigned top_row = ((1u << CLUSTER) - 1) / first_column();
        return {across, column(), static_cast<uint16_t>(top_row << row())};
    }

    __device__ Sharing sharing_b() const {
        return {down, row(), static_cast<uint16_t>(first_column() << down * column())};
    }

    // A bit for each of its blocks.
    __device__ unsigned first_column() const {
        return (1u << down) - 1;
    }
};

// One thread takes longer to start a step's copies than a small tile takes to multiply them. So
// each of the producer's warps has a thread that does so, and they take the steps in turn.
constexpr int PRODUCERS = 4;
static_assert(STAGES >= PRODUCERS, "or one could get two phases ahead of a barrier");

// True in one lane of the warp. Unlike a test of the lane's number, it tells the compiler so.
__device__ __forceinline__ bool is_elected() {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(elected));
    return elected;
}

__device__ __forceinline__ void produce(Shared& shared, const OperandMaps& a, const OperandMaps& b,
                                        const Problem& p, WorkQueue queue, ClusterShape cluster,
                                        unsigned producer) {
    unsigned slice = 0;
    for (WorkTile work; queue.next(work, p.k);) {
        const auto [matrix, top, left] = work.place;
        const SliceLoader<TILE_M, A_TRANSPOSED> a_loader(a, in_batch(p.a, matrix, p.inner_count),
                                                         top + cluster.row() * TILE_M, p.m,
                                                         cluster.sharing_a());
        const SliceLoader<TILE_N, !B_TRANSPOSED> b_loader(b, in_batch(p.b, matrix, p.inner_count),
                                                          left + cluster.column() * TILE_N, p.n,
                                                          cluster.sharing_b());
        if (slice == 0) wait_for_earlier_kernels();  // as late as can be
        for (int k = work.first_k; k < work.end_k; k += TILE_K, ++slice) {
            if (slice % PRODUCERS != producer) continue;
            Barrier& landed = shared.ring.reserve(slice, a_loader.bytes + b_loader.bytes);
            Stage& stage = shared.stages[slice % STAGES];
            b_loader.start<(CLUSTER > 1)>(stage.b, k, landed);
            a_loader.start<(CLUSTER > 1)>(stage.a, k, landed);
        }
    }
    // The other blocks still arrive at our barriers: outlive that.
    if constexpr (CLUSTER > 1) shared.ring.drain(slice);
}

// Where the results go.
struct Results {
    const TensorMap& map;  // of C, unless it is RAGGED
    T* c;
    float* workspace;
    int row, column;  // where this block's tile lies in a work tile
};

#if SWAPPED
// A warpgroup stores a strip together.
__device__ __forceinline__ void store(const Strip& acc, int strip, Shared& shared,
                                      const Results& results, const Problem& p,
                                      const Schedule& schedule, const WorkTile& work, int warp) {
    const int matrix = work.place.matrix, group = warp / 4;
    const int down = results.row, across = results.column + WGMMA_M * strip;
    const int row = work.place.row + down, column = work.place.column + across;
    const int rows = p.m - row, columns = p.n - column;
    if (rows <= 0 || columns <= 0) return;
    if (!work.is_whole()) {
        const Partial partial = schedule.partial(results.workspace, work.slot);
        float* first = partial.at(down, across + 16 * (warp % 4));
        visit_pairs<0>(acc, [&](int j, int i, float2 pair) {
            if (i >= rows) return;
            first[partial.offset(i, j)] = pair.x;
            first[partial.offset(i, j) + partial.offset(1, 0)] = pair.y;
        });
        return;
    }

    T* corner = results.c + (int64_t{matrix} * p.m + row) * p.n + column;
    const int outer = matrix / p.inner_count, inner = matrix % p.inner_count;
    store_transposed<T>(acc, &shared.epilogues[4 * group], group, [&](Panel<16>& panel, int top) {
        if constexpr (RAGGED) {
            copy_panel(panel, corner + int64_t{top} * p.n, p.n, rows - top, columns);
        } else if (threadIdx.x % 32 == 0 && top < rows) {
            start_store(panel, results.map, {outer, inner, row + top, column});
        }
    });
}
#else
// Stores a warp's 16 rows of a strip.
__device__ __forceinline__ void store(const Strip& acc, int strip, Shared& shared,
                                      const Results& results, const Problem& p,
                                      const Schedule& schedule, const WorkTile& work, int warp) {
    const auto [matrix, top, left] = work.place;
    const int down = results.row + WGMMA_M * strip + 16 * (warp % 4), across = results.column;
    const int row = top + down, column = left + across;
    const int rows = p.m - row, columns = p.n - column;
    if (rows <= 0 || columns <= 0) return;
    if (!work.is_whole()) {
        const Partial partial = schedule.partial(results.workspace, work.slot);
        float* first = partial.at(down, across);
        visit_pairs<0>(acc, [&](int i, int j, float2 pair) {
            if (i < rows) *reinterpret_cast<float2*>(first + partial.offset(i, j)) = pair;
        });
        return;
    }

    T* corner = results.c + (int64_t{matrix} * p.m + row) * p.n + column;
    if constexpr (RAGGED) {
        shared.epilogues[warp].store_by_threads(acc, corner, p.n, rows, columns);
    } else {
        const Corner at = {matrix / p.inner_count, matrix % p.inner_count, row, column};
        shared.epilogues[warp].store_by_tma<T>(acc, results.map, at);
    }
    // The columns that do not fill a panel go straight from the registers.
    visit_pairs<TILE_N / PANEL_COLUMNS * PANEL_COLUMNS>(acc, [&](int i, int j, float2 pair) {
        if (i >= rows || j >= columns) return;
        T* target = corner + int64_t{i} * p.n + j;
        if constexpr (RAGGED) {
            target[0] = static_cast<T>(pair.x);
            if (j + 1 < columns) target[1] = static_cast<T>(pair.y);
        } else {
            *reinterpret_cast<unsigned*>(target) = pack_pair<T>(pair.x, pair.y);
        }
    });
}
#endif

// No copy writes the rows of a slice that lie beyond the matrix, but wgmma reads them. What they
// hold does no harm, unless it is nothing at all: on the first trip round the ring, they get zeros.
// The consumers do that together, while the first copies are on their way.
__device__ __forceinline__ void clear_edges(Shared& shared, unsigned slice, const WorkTile& work,
                                            int rows, int columns) {
    if (slice >= STAGES || (rows >= TILE_M && columns >= TILE_N)) return;
    constexpr int THREADS = CONSUMERS * WARPGROUP;
    for (int k = work.first_k; k < work.end_k && slice < STAGES; k += TILE_K, ++slice) {
        shared.stages[slice].a.clear_beyond(rows, threadIdx.x - WARPGROUP, THREADS);
        shared.stages[slice].b.clear_beyond(columns, threadIdx.x - WARPGROUP, THREADS);
    }
    publish_shared_stores();
    asm volatile("bar.sync 1, %0;" ::"n"(THREADS) : "memory");  // every consumer's zeros are there
}

// Starts a strip's product of the 16 values along k from `step` on.
__device__ __forceinline__ void multiply(Strip& acc, const Shared& shared, unsigned stage,
                                         int strip, int step, bool add) {
    const int first = strip * WGMMA_M;
    const auto a = shared.stages[0].a.from(SWAPPED ? 0 : first, step).after(stage * sizeof(Stage));
    const auto b = shared.stages[0].b.from(SWAPPED ? first : 0, step).after(stage * sizeof(Stage));
    if constexpr (SWAPPED) {
        wgmma<T>(acc, b, a, add);
    } else {
        wgmma<T>(acc, a, b, add);
    }
}

__device__ __forceinline__ void consume(Shared& shared, const Results& results, const Problem& p,
                                        WorkQueue queue, int warp) {
    const int strip = warp / 4 * STRIPS_EACH;
    Strip acc[STRIPS_EACH];
    PipelineState<STAGES> slice, before;
    for (WorkTile work; queue.next(work, p.k);) {
        clear_edges(shared, slice.count, work, p.m - work.place.row - results.row,
                    p.n - work.place.column - results.column);
        if (slice.count == 0) wait_for_earlier_kernels();
        for (int k = work.first_k; k < work.end_k; k += TILE_K, before = slice, slice.advance()) {
            const bool has_begun = k > work.first_k;
            shared.ring.wait_for(slice);
            begin_products();
#pragma unroll
            for (int step = 0; step < TILE_K; step += WGMMA_K) {
#pragma unroll
                for (int i = 0; i < STRIPS_EACH; ++i) {
                    multiply(acc[i], shared, slice.stage, strip + i, step, has_begun || step > 0);
                }
            }
            commit_products();
            // Wait only for the slice before, so that the tensor cores always have work queued.
            wait_for_products<1>();
            if (has_begun) shared.ring.release<CLUSTER>(before);
        }
        wait_for_products<0>();
        shared.ring.release<CLUSTER>(before);
        for (Strip& each : acc) pin(each);
        store(acc[0], strip, shared, results, p, queue.schedule, work, warp);
        if constexpr (STRIPS_EACH == 2) {  // a loop this long would not be unrolled
            store(acc[1], strip + 1, shared, results, p, queue.schedule, work, warp);
        }
        // Once the compiler knows that the lanes are together again, it keeps the descriptors in
        // the warp's uniform registers, where wgmma needs them.
        __syncwarp();
    }
    shared.epilogues[warp].store_tail();
}

__global__ void __launch_bounds__(Block::THREADS, MIN_BLOCKS)
#if CLUSTER > 1
    __cluster_dims__(CLUSTER)
#endif
        multiply_on_hopper(const __grid_constant__ TensorMap a,
                           const __grid_constant__ TensorMap a_edge,
                           const __grid_constant__ TensorMap b,
                           const __grid_constant__ TensorMap b_edge,
                           const __grid_constant__ TensorMap c_map, T* c, float* workspace,
                           const Problem p, const Schedule schedule, const ClusterShape cluster) {
    extern __shared__ Shared shared_memory[];
    Shared& shared = shared_memory[0];

    if (threadIdx.x == 0) {
        prefetch_map(a);
        prefetch_map(a_edge);
        prefetch_map(b);
        prefetch_map(b_edge);
        prefetch_map(c_map);
        shared.ring.initialize(CLUSTER * Block::CONSUMER_WARPS);
        publish_barriers();
    }
    // The barriers are ready, in every block that this one will copy to.
    if constexpr (CLUSTER == 1) {
        __syncthreads();
    } else {
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    }
    let_next_kernel_start();

    // A single consumer has enough registers as it is.
    const WorkQueue queue{schedule, blockIdx.x / CLUSTER, gridDim.x / CLUSTER};
    const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
    if (warp < 4) {
        if constexpr (CONSUMERS > 1) Block::become_producer();
        if (is_elected()) produce(shared, {a, a_edge}, {b, b_edge}, p, queue, cluster, warp);
    } else {
        if constexpr (CONSUMERS > 1) Block::become_consumer();
        const int row = cluster.row() * TILE_M, column = cluster.column() * TILE_N;
        consume(shared, {c_map, c, workspace, row, column}, p, queue, warp - 4);
    }
}
