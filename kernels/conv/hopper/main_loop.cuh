// The main loop, and the two producers that feed it. A patch serves several taps and a slice of the
// weights only one, so each has a ring of its own, and a thread that keeps it full.
#pragma once

#include "conv/hopper/planes.cuh"
#include "conv/hopper/product.cuh"

constexpr int MOST_STAGES = 16;
constexpr int ROW_VALUES = ROW_BYTES / sizeof(Element);
// Each stage costs a wait and a release, so where a tap's products are brief it holds several taps.
constexpr int TAP_BYTES = TILE_CHANNELS * ROW_BYTES, WEIGHT_BYTES = STAGE_Y * STAGE_X * TAP_BYTES;

using Barriers = Ring<MOST_STAGES>;

// One thread's place in a ring whose depth is chosen at the launch, to fill shared memory.
struct Cursor {
    Barriers& ring;
    unsigned first;  // the address of stage 0
    int room, depth;
    int refills;  // 0: the ring is filled once, and read again and again
    int stage = 0, parity = 0;

    __device__ __forceinline__ unsigned address() const {
        return first + stage * room;
    }

    __device__ __forceinline__ void advance() {
        if (++stage == depth) stage = 0, parity ^= refills;
    }

    // For a producer: fills the next stage with a box of a tensor of five dimensions, or with
    // several blocks that follow each other along the first. hopper/tma.cuh has only four.
    template <int BLOCKS = 1>
    __device__ __forceinline__ void load(const TensorMap& map, int bytes, const int (&at)[5]) {
        ring.empty[stage].wait(parity ^ 1);
        ring.full[stage].arrive_and_expect(bytes);
#pragma unroll
        for (int i = 0; i < BLOCKS; ++i) {
            asm volatile(
                "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(address() + i * BLOCK_BYTES),
                "l"(&map), "r"(at[0] + i * BLOCK_PIXELS), "r"(at[1]), "r"(at[2]), "r"(at[3]),
                "r"(at[4]), "r"(shared_address(&ring.full[stage]))
                : "memory");
        }
        advance();
    }

    // For a consumer: waits for the next stage, and returns its address.
    __device__ __forceinline__ unsigned take() {
        ring.full[stage].wait(parity);
        const unsigned landed = address();
        advance();
        return landed;
    }

    // For a consumer warp: hands back the stage that it took so many takes ago.
    __device__ __forceinline__ void release(int ago) {
        const int taken = stage < ago ? stage - ago + depth : stage - ago;
        if (lane() == 0 && refills) ring.empty[taken].arrive();
    }
};

// Several images may end a few positions short of the tile. No load reaches those, but wgmma does.
__device__ __forceinline__ void clear_tails(const Cursor& patches) {
    const int vector = IMAGES * SLOT * (ROW_BYTES / 16) + threadIdx.x % WORKER_THREADS;
    if (vector >= POSITIONS * (ROW_BYTES / 16)) return;
    for (int stage = 0; stage < patches.depth; ++stage) {
        static_cast<uint4*>(
            __cvta_shared_to_generic(patches.first + stage * patches.room))[vector] = {};
    }
    publish_shared_stores();
}

// Calls visit(k, first tap's y, first tap's x) for each patch that a tile needs.
template <typename Visit>
__device__ __forceinline__ void for_each_patch(const Problem& p, const Tile& tile, Visit visit) {
    for (int slice = tile.first_slice, y = 0, x = 0; slice < tile.end_slice;) {
        visit(slice * ROW_VALUES, y, x);
        if (++x == p.x.period) x = 0, ++y;
        if (y == p.y.period) y = 0, ++slice;
    }
}

// Calls visit(y, x, shift) with the first tap of each stage that shares a patch with this tap.
template <typename Visit>
__device__ __forceinline__ void for_each_stage(const Problem& p, int first_y, int first_x,
                                               Visit visit) {
    for (int y = first_y, x = first_x, down = 0, across = 0; y < p.y.taps;) {
        visit(y, x, down + across);
        x += STAGE_X * p.x.period, across += STAGE_X * p.x.shift;
        if (x < p.x.taps) continue;
        x = first_x, across = 0;
        y += STAGE_Y * p.y.period, down += STAGE_Y * p.y.shift;
    }
}

// Padding needs no code: TMA gives zeros outside the input.
__device__ __forceinline__ void produce_patches(Cursor patches, const TensorMap& input,
                                                const Problem& p, int worker) {
    for (unsigned index = worker; index < p.tiles; index += p.workers) {
        const Tile tile = tile_at(p, index);
        const int top = tile.top * p.y.stride - p.y.padding;
        const int left = tile.left * p.x.stride - p.x.padding;
        for_each_patch(p, tile, [&](int k, int y, int x) {
            const int row = top + y * p.y.dilation, column = left + x * p.x.dilation;
            if (READS_PLANES) {
                patches.load<PATCH_BLOCKS>(input, p.patch_bytes,
                                           {column, k, 0, tile.group, tile.image});
            } else {
                patches.load(input, p.patch_bytes, {k, column, row, tile.group, tile.image});
            }
        });
    }
}

// The same by gathering (planes.cuh), for which whole warps call.
__device__ __forceinline__ void gather_patches(Cursor patches, const Element* x, const Problem& p,
                                               int worker, int warp) {
    for (unsigned index = worker; index < p.tiles; index += p.workers) {
        const Tile tile = tile_at(p, index);
        for_each_patch(p, tile, [&](int k, int, int) {
            patches.ring.empty[patches.stage].wait(patches.parity ^ 1);
            gather_patch(patches.address(), x, p, tile, k, warp);
            arrive_after_copies(patches.ring.full[patches.stage]);
            patches.advance();
        });
    }
    commit_copies();
    wait_for_copies<0>();  // a thread must outlive its copies
}

__device__ __forceinline__ void produce_weights(Cursor weights, const TensorMap& weight,
                                                const Problem& p, int worker) {
    for (unsigned index = worker; index < p.tiles; index += p.workers) {
        const Tile tile = tile_at(p, index);
        for_each_patch(p, tile, [&](int k, int first_y, int first_x) {
            for_each_stage(p, first_y, first_x, [&](int y, int x, int) {
                weights.load(weight, WEIGHT_BYTES, {k, tile.channel, x, y, tile.group});
            });
        });
        if (p.weights_stay) return;
    }
}

// Starts the products of ROWS x COLUMNS taps, over BYTES of k. The operands count in 16 bytes.
// A branch between the fence and the commit would make ptxas wait for each product in turn.
template <int ROWS, int COLUMNS, int BYTES>
__device__ __forceinline__ void multiply_taps(Accumulators& acc, unsigned a, unsigned b,
                                              const Problem& p, bool adds) {
    begin_products();
#pragma unroll
    for (int tap = 0; tap < ROWS * COLUMNS; ++tap) {
        const int dy = tap / COLUMNS, dx = tap % COLUMNS;
        const unsigned filters = a + (dy * STAGE_X + dx) * (TAP_BYTES / 16);
        const unsigned shifted = b + (dy * p.y.shift + dx * p.x.shift) * (ROW_BYTES / 16);
#pragma unroll
        for (int k = 0; k < BYTES; k += K_BYTES) {
            multiply(acc, filters + k / 16, shifted + k / 16, adds || tap || k);
        }
    }
    commit_products();
}

// The same for those taps of a stage that exist, from (y, x) on.
template <int BYTES>
__device__ __forceinline__ void multiply_stage(Accumulators& acc, unsigned a, unsigned b,
                                               const Problem& p, int y, int x, bool adds) {
    const bool lacks_row = UNEVEN && STAGE_Y > 1 && y + (STAGE_Y - 1) * p.y.period >= p.y.taps;
    const bool lacks_column = UNEVEN && STAGE_X > 1 && x + (STAGE_X - 1) * p.x.period >= p.x.taps;
    if (lacks_row && lacks_column) {
        multiply_taps<STAGE_Y - 1, STAGE_X - 1, BYTES>(acc, a, b, p, adds);
    } else if (lacks_row) {
        multiply_taps<STAGE_Y - 1, STAGE_X, BYTES>(acc, a, b, p, adds);
    } else if (lacks_column) {
        multiply_taps<STAGE_Y, STAGE_X - 1, BYTES>(acc, a, b, p, adds);
    } else {
        multiply_taps<STAGE_Y, STAGE_X, BYTES>(acc, a, b, p, adds);
    }
}

// This warpgroup's 64 channels of the tile.
__device__ __forceinline__ void convolve(Accumulators& acc, Cursor& patches, Cursor& weights,
                                         const Problem& p, const Tile& tile, int consumer) {
    const int my_row = ConsumerChannels(p, tile, consumer).row;
    bool has_begun = false;
    for_each_patch(p, tile, [&](int k, int first_y, int first_x) {
        const unsigned patch = patches.take() + tile.start * ROW_BYTES;
        if (READS_PLANES) transpose_patch(patch, 4 * consumer + threadIdx.x / WARP_SIZE % 4);
        for_each_stage(p, first_y, first_x, [&](int y, int x, int shift) {
            const unsigned filters = weights.take() + my_row * ROW_BYTES;
            const unsigned a = filters / 16 % (1 << 14);
            const unsigned b = (patch + shift * ROW_BYTES) / 16 % (1 << 14);
            if (LAST_BYTES < ROW_BYTES && k == (p.slices - 1) * ROW_VALUES) {
                multiply_stage<LAST_BYTES>(acc, a, b, p, y, x, has_begun);
            } else {
                multiply_stage<ROW_BYTES>(acc, a, b, p, y, x, has_begun);
            }
            // Wait only for the stage before, so that the tensor cores always have work queued.
            wait_for_products<1>();
            if (has_begun) weights.release(2);
            if (has_begun && y == first_y && x == first_x) patches.release(2);
            has_begun = true;
        });
    });
    wait_for_products<0>();
    pin(acc);
    weights.release(1);
    patches.release(1);
}
