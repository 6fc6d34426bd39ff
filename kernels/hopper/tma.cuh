// The tensor memory accelerator (TMA): a unit of each SM that moves a whole box of a tensor between
// global and shared memory when one thread asks. It reads zeros outside the tensor, and writes
// nothing there, so edges need no code. But a store fills up a row's last 16 bytes, past its end.
#pragma once

#include "hopper/barrier.cuh"

// A tensor's address, sizes and strides, and the size of a box. `jit.tensor_map` makes one, and a
// kernel takes it as `const __grid_constant__ TensorMap`.
struct alignas(64) TensorMap {
    unsigned char opaque[128];
};

// Brings a map into TMA's cache, so that the first copy need not wait for it.
__device__ __forceinline__ void prefetch_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// A box's first element in a tensor of shape [outer, inner, rows, columns].
struct Corner {
    int outer, inner, row, column;
};

// A box of 16-bit values as it lies in shared memory, in rows of 128 bytes. It is *swizzled*: the
// 16-byte vector v of row r is at place v ^ (r % 8), so a column of vectors covers all the banks.
constexpr int PANEL_COLUMNS = 64;
template <int ROWS>
struct alignas(1024) Panel {
    uint4 packs[ROWS][8];
};

template <int ROWS>
__device__ __forceinline__ void start_load(Panel<ROWS>& to, const TensorMap& map, Corner at,
                                           Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(&to)),
        "l"(&map), "r"(at.column), "r"(at.row), "r"(at.inner), "r"(at.outer),
        "r"(shared_address(&landed))
        : "memory");
}

// Reads the box once, and delivers it to the same panel and barrier in all BLOCKS of the cluster,
// or else in those whose bits are set in `blocks`.
template <int BLOCKS = 1, int ROWS>
__device__ __forceinline__ void start_multicast(Panel<ROWS>& to, const TensorMap& map, Corner at,
                                                Barrier& landed,
                                                uint16_t blocks = (1 << BLOCKS) - 1) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(shared_address(&to)),
        "l"(&map), "r"(at.column), "r"(at.row), "r"(at.inner), "r"(at.outer),
        "r"(shared_address(&landed)), "h"(blocks)
        : "memory");
}

// Loads a tile that is several panels wide.
template <int ROWS, int PANELS>
__device__ __forceinline__ void start_load(Panel<ROWS> (&to)[PANELS], const TensorMap& map,
                                           Corner at, Barrier& landed) {
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel, at.column += PANEL_COLUMNS) {
        start_load(to[panel], map, at, landed);
    }
}

// Loads a box of any type and shape, through a map that has only rows and columns.
__device__ __forceinline__ void start_load(void* to, const TensorMap& map, int row, int column,
                                           Barrier& landed) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
        "l"(&map), "r"(column), "r"(row), "r"(shared_address(&landed))
        : "memory");
}

// Loads a run of bytes, which needs no map. Its size and both addresses are multiples of 16.
template <typename Run>
__device__ __forceinline__ void start_bulk_load(Run& to, const Run* from, Barrier& landed) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(&to)),
        "l"(from), "n"(sizeof(Run)), "r"(shared_address(&landed))
        : "memory");
}

// TMA and wgmma reach shared memory by another route than ordinary stores. A thread
// calls this after its stores, and before the barrier that hands them over.
__device__ __forceinline__ void publish_shared_stores() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

template <int ROWS>
__device__ __forceinline__ void start_store(const Panel<ROWS>& from, const TensorMap& map,
                                            Corner at) {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5}], [%0];\n"
        "cp.async.bulk.commit_group;" ::"r"(shared_address(&from)),
        "l"(&map), "r"(at.column), "r"(at.row), "r"(at.inner), "r"(at.outer)
        : "memory");
}

// Adds a run of floats in shared memory to those at `to`, each atomically. It counts as a store.
template <typename Run>
__device__ __forceinline__ void start_bulk_add(const Run& from, Run* to) {
    asm volatile(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%1], [%0], %2;\n"
        "cp.async.bulk.commit_group;" ::"r"(shared_address(&from)),
        "l"(to), "n"(sizeof(Run))
        : "memory");
}

// Waits until all but this thread's PENDING latest stores have read their panels.
template <int PENDING>
__device__ __forceinline__ void wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
