// Sliding-window attention on Hopper: out = softmax(scale * q k^T, masked) v.
//
//   q, out    [batch, heads, length, dim]       dim <= DIM: TMA pads it with zeros
//   k, v      [batch, key heads, length, dim]
//   key_mask  [batch, length], if KEY_MASK
//
// The blocks are persistent: each takes one work tile after another. That is QUERIES neighbouring
// queries of one head, 64 for each consumer warpgroup. The producer streams the keys and values
// that any of them sees through two rings, and each consumer multiplies those in its own window.
// While one consumer takes a softmax, the tensor cores work for the others.
//
// Needs: sm_90a

#include "hopper/epilogue.cuh"
#include "hopper/roles.cuh"
#include "hopper/softmax_rows.cuh"
#include "hopper/tile_scheduler.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define DIM 128
#define CONSUMERS 3
#define STAGES 4
#define QUERY_STAGES 1
#define MIN_BLOCKS 1  // per SM
#define KEY_MASK 0
#endif

using T = ELEMENT;
using Block = Roles<CONSUMERS, MIN_BLOCKS>;
constexpr int QUERIES = CONSUMERS * WGMMA_M, PANELS = DIM / PANEL_COLUMNS;

using QueryTile = Panel<QUERIES>[PANELS];
using KeyTile = Panel<KEYS>[PANELS];

struct Shared {
    QueryTile q[QUERY_STAGES];
    KeyTile k[STAGES], v[STAGES];
    Epilogue<PANELS> epilogues[Block::CONSUMER_WARPS];
    Ring<QUERY_STAGES> q_ring;
    Ring<STAGES> k_ring, v_ring;
};

// A thread's parts of its warpgroup's 64 rows.
using Weights = unsigned[KEYS / WGMMA_K][4];
using Outputs = float[DIM / 2];

__device__ __forceinline__ void produce(Shared& shared, const TensorMap& q, const TensorMap& k,
                                        const TensorMap& v, const Problem& p,
                                        TileScheduler scheduler) {
    unsigned tile = 0;  // counted over all work tiles
    for (unsigned wave = 0; scheduler.has_work(wave); ++wave) {
        const WorkTile work = scheduler.work_tile<QUERIES>(p, wave);
        Barrier& landed = shared.q_ring.reserve(wave, sizeof(QueryTile));
        start_load(shared.q[wave % QUERY_STAGES], q, {work.batch, work.head, work.first_query, 0},
                   landed);
        Corner at = {work.batch, work.head / p.heads_per_key, work.first_key, 0};
        for (; at.row < work.end_key; at.row += KEYS, ++tile) {
            const unsigned stage = tile % STAGES;
            start_load(shared.k[stage], k, at, shared.k_ring.reserve(tile, sizeof(KeyTile)));
            start_load(shared.v[stage], v, at, shared.v_ring.reserve(tile, sizeof(KeyTile)));
        }
    }
}

// Starts scores = q k^T.
__device__ __forceinline__ void start_scores(Scores& scores, const QueryTile& q, const KeyTile& k,
                                             int first_row) {
    begin_products();
#pragma unroll
    for (int d = 0; d < DIM; d += WGMMA_K) {
        wgmma<T>(scores, describe<false>(q, first_row, d), describe<false>(k, 0, d), d > 0);
    }
    commit_products();
}

// Starts outputs += weights v.
__device__ __forceinline__ void start_outputs(Outputs& outputs, const Weights& weights,
                                              const KeyTile& v) {
    pin(outputs);
    begin_products();
#pragma unroll
    for (int step = 0; step < KEYS / WGMMA_K; ++step) {
        wgmma<T>(outputs, weights[step], describe<true>(v, 0, step * WGMMA_K));
    }
    commit_products();
}

__device__ __forceinline__ void round_weights(Weights& weights, const Scores& scores) {
#pragma unroll
    for (int step = 0; step < KEYS / WGMMA_K; ++step) pack_fragment<T>(weights[step], scores, step);
}

// Where a consumer is: which tile of the rings, and the first key in it.
struct Cursor {
    unsigned tile;
    int key;

    __device__ void advance() {
        ++tile;
        key += KEYS;
    }
};

// Takes a warpgroup's queries over the tiles from `at` up to the one that holds `last_key`. Each
// tile's weights meet its values one step late, beside the softmax of the tile after it.
__device__ __forceinline__ void attend(Outputs& outputs, SoftmaxRows& rows, Shared& shared,
                                       const QueryTile& q, int first_row, Cursor& at,
                                       int last_key) {
    Scores scores;
    Weights weights;
    shared.k_ring.wait_for(at.tile);
    start_scores(scores, q, shared.k[at.tile % STAGES], first_row);
    wait_for_products<0>();
    pin(scores);
    shared.k_ring.release(at.tile);
    rows.weigh(scores, at.key);
    round_weights(weights, scores);
    shared.v_ring.wait_for(at.tile);

    for (at.advance(); at.key <= last_key; at.advance()) {
        shared.k_ring.wait_for(at.tile);
        start_scores(scores, q, shared.k[at.tile % STAGES], first_row);
        start_outputs(outputs, weights, shared.v[(at.tile - 1) % STAGES]);

        wait_for_products<1>();  // the scores
        pin(scores);
        shared.k_ring.release(at.tile);
        rows.weigh(scores, at.key);
        pin(scores);
        // Needed only in the next step. Here, its loop stops the assembler from moving the wait
        // below to before the exponentials.
        shared.v_ring.wait_for(at.tile);

        wait_for_products<0>();  // the outputs
        pin(outputs);
        shared.v_ring.release(at.tile - 1);
        rows.rescale(outputs);
        round_weights(weights, scores);
    }
    start_outputs(outputs, weights, shared.v[(at.tile - 1) % STAGES]);
}

// Passes a tile that only other consumers need. A release that did not wait for the tile could be
// counted in the phase of the one before it.
__device__ __forceinline__ void skip(Shared& shared, Cursor& at) {
    shared.k_ring.wait_for(at.tile);
    shared.k_ring.release(at.tile);
    shared.v_ring.wait_for(at.tile);
    shared.v_ring.release(at.tile);
    at.advance();
}

__device__ __forceinline__ void consume(Shared& shared, const TensorMap& out, const bool* key_mask,
                                        const Problem& p, TileScheduler scheduler, int consumer) {
    const int warp = warp_number() - 4;  // among the consumers
    const int first_row = consumer * WGMMA_M;
    Cursor at = {0, 0};
    for (unsigned wave = 0; scheduler.has_work(wave); ++wave) {
        const WorkTile work = scheduler.work_tile<QUERIES>(p, wave);
        // A warpgroup that lies past the end takes the last query's keys, and writes nothing.
        const int first_query = min(work.first_query + first_row, p.length - 1);
        const int last_key = min(first_query + WGMMA_M + p.after, p.length) - 1;
        const int warps_first_query = work.first_query + 16 * warp;
        const bool* kept = KEY_MASK ? key_mask + int64_t{work.batch} * p.length : nullptr;

        at.key = work.first_key;
        shared.q_ring.wait_for(wave);
#pragma unroll 1
        while (at.key + KEYS <= first_query - p.before) skip(shared, at);

        Outputs outputs = {};
        SoftmaxRows rows{p, kept, warps_first_query};
        attend(outputs, rows, shared, shared.q[wave % QUERY_STAGES], first_row, at, last_key);
        shared.q_ring.release(wave);
        wait_for_products<0>();  // the last tile's share of the outputs
        pin(outputs);
        shared.v_ring.release(at.tile - 1);

        rows.normalize(outputs);
        shared.epilogues[warp].store_by_tma<T>(outputs, out,
                                               {work.batch, work.head, warps_first_query, 0});
#pragma unroll 1
        while (at.key < work.end_key) skip(shared, at);
    }
    shared.epilogues[warp].store_tail();
}

__global__ void __launch_bounds__(Block::THREADS, MIN_BLOCKS)
    attend_on_hopper(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k,
                     const __grid_constant__ TensorMap v, const __grid_constant__ TensorMap out,
                     const bool* key_mask, const Problem p, const TileScheduler scheduler) {
    extern __shared__ Shared shared_memory[];
    Shared& shared = shared_memory[0];

    if (threadIdx.x == 0) {
        shared.q_ring.initialize(Block::CONSUMER_WARPS);
        shared.k_ring.initialize(Block::CONSUMER_WARPS);
        shared.v_ring.initialize(Block::CONSUMER_WARPS);
        publish_barriers();
    }
    __syncthreads();  // the barriers are ready

    const int warpgroup = warpgroup_number();
    if (warpgroup == 0) {
        Block::become_producer();
        if (threadIdx.x == 0) produce(shared, q, k, v, p, scheduler);
    } else {
        Block::become_consumer();
        consume(shared, out, key_mask, p, scheduler, warpgroup - 1);
    }
}
