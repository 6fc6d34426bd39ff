// Five steps from mma.sync towards matmul.cu, one idea apart. Each computes C = A * B in float16.
//
// A is [m, k], B is [k, n] and C is [m, n], all row-major, and n and k are multiples of 8. Block
// (x, y) computes the tile of 128 x 256 at row 128 x and column 256 y, and each of two warpgroups
// holds 64 of its rows. A's map has boxes of 128 rows, and B's of 64.
//
// Needs: sm_90a
// Instance: with_a_ring<4>
// Instance: with_a_producer<4>
// Instance: with_a_partner<4>

#include "hopper/wgmma.cuh"

constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64;

struct Stage {
    Panel<TILE_M> a[1];                       // 128 rows of A, 64 values of k
    Panel<TILE_K> b[TILE_N / PANEL_COLUMNS];  // 64 values of k, 256 columns of B
};

using Accumulators = float[TILE_N / 2];  // 64 x 256 of them over 128 threads

// A whole warpgroup calls this.
__device__ __forceinline__ void multiply_slice(Accumulators& acc, const Stage& stage) {
    const int first_row = threadIdx.x / WARPGROUP * WGMMA_M;
    pin(acc);
    begin_products();
#pragma unroll
    for (int k = 0; k < TILE_K; k += WGMMA_K) {
        wgmma<__half>(acc, describe<false>(stage.a, first_row, k), describe<true>(stage.b, 0, k));
    }
    commit_products();
    wait_for_products<0>();
    pin(acc);
}

__device__ __forceinline__ void store_tile(const Accumulators& acc, __half* c, int m, int n) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < TILE_N / 2; i += 2) {
        const int row = TILE_M * blockIdx.x + 16 * warp + 8 * (i / 2 % 2) + lane / 4;
        const int column = TILE_N * blockIdx.y + 8 * (i / 4) + 2 * (lane % 4);
        if (row < m && column < n) {
            __half* pair = c + static_cast<int64_t>(row) * n + column;
            *reinterpret_cast<__half2*>(pair) = __floats2half2_rn(acc[i], acc[i + 1]);
        }
    }
}

// All 256 threads copy a panel from a matrix of `rows` x `columns`, with zeros beyond its edges.
template <int ROWS>
__device__ __forceinline__ void copy_panel(Panel<ROWS>& to, const __half* from, int rows,
                                           int columns, int first_row, int first_column) {
#pragma unroll
    for (int i = 0; i < ROWS / 32; ++i) {
        const int row = 32 * i + threadIdx.x / 8, vector = threadIdx.x % 8;
        const int64_t y = first_row + row, x = first_column + 8 * vector;
        uint4 values = {};
        if (y < rows && x < columns)
            values = *reinterpret_cast<const uint4*>(&from[y * columns + x]);
        to.packs[row][vector ^ (row % 8)] = values;
    }
}

// 256 threads, and one Stage of dynamic shared memory. The threads copy, and then they multiply.
__global__ void __launch_bounds__(2 * WARPGROUP)
    with_wgmma(const __half* __restrict__ a, const __half* __restrict__ b, __half* c, int m, int n,
               int k) {
    extern __shared__ Stage stages[];
    const int row = TILE_M * blockIdx.x, column = TILE_N * blockIdx.y;

    Accumulators acc = {};
    for (int step = 0; step < k; step += TILE_K) {
        __syncthreads();  // nobody still reads the last slice
        copy_panel(stages[0].a[0], a, m, k, row, step);
#pragma unroll
        for (int i = 0; i < TILE_N / PANEL_COLUMNS; ++i) {
            copy_panel(stages[0].b[i], b, k, n, step, column + PANEL_COLUMNS * i);
        }
        publish_shared_stores();
        __syncthreads();  // the slice is complete
        multiply_slice(acc, stages[0]);
    }
    store_tile(acc, c, m, n);
}

// One thread calls this.
__device__ __forceinline__ void load_slice(Stage& stage, const TensorMap& a, const TensorMap& b,
                                           int slice, Barrier& landed) {
    const int row = TILE_M * blockIdx.x, column = TILE_N * blockIdx.y, k = TILE_K * slice;
    start_load(stage.a, a, {0, 0, row, k}, landed);
    start_load(stage.b, b, {0, 0, k, column}, landed);
}

// 256 threads, and one Stage of dynamic shared memory. Copying and multiplying still take turns.
__global__ void __launch_bounds__(2 * WARPGROUP)
    with_tma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, __half* c,
             int m, int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Barrier landed;
    if (threadIdx.x == 0) {
        landed.initialize(1);
        publish_barriers();
    }

    Accumulators acc = {};
    for (int slice = 0; slice * TILE_K < k; ++slice) {
        __syncthreads();  // the barrier is ready, and nobody still reads the last slice
        if (threadIdx.x == 0) {
            landed.arrive_and_expect(sizeof(Stage));
            load_slice(stages[0], a, b, slice, landed);
        }
        landed.wait(slice % 2);
        multiply_slice(acc, stages[0]);
    }
    store_tile(acc, c, m, n);
}

// 256 threads, and DEPTH Stages of dynamic shared memory. The copies run DEPTH - 1 slices ahead.
template <int DEPTH>
__global__ void __launch_bounds__(2 * WARPGROUP)
    with_a_ring(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, __half* c,
                int m, int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Ring<DEPTH> ring;
    if (threadIdx.x == 0) {
        ring.initialize(8);  // consumer warps
        publish_barriers();
    }
    __syncthreads();  // the barriers are ready

    Accumulators acc = {};
    for (int slice = 1 - DEPTH; slice * TILE_K < k; ++slice) {
        const int ahead = slice + DEPTH - 1;
        if (threadIdx.x == 0 && ahead * TILE_K < k) {
            Barrier& landed = ring.reserve(ahead, sizeof(Stage));
            load_slice(stages[ahead % DEPTH], a, b, ahead, landed);
        }
        __syncwarp();  // thread 0 rejoins its warp
        if (slice < 0) continue;
        ring.wait_for(slice);
        multiply_slice(acc, stages[slice % DEPTH]);
        ring.release(slice);
    }
    store_tile(acc, c, m, n);
}

// 288 threads, and DEPTH Stages of dynamic shared memory. The ninth warp only copies.
template <int DEPTH>
__global__ void __launch_bounds__(2 * WARPGROUP + 32)
    with_a_producer(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                    __half* c, int m, int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Ring<DEPTH> ring;
    if (threadIdx.x == 0) {
        ring.initialize(8);  // consumer warps
        publish_barriers();
    }
    __syncthreads();  // the barriers are ready

    if (threadIdx.x == 2 * WARPGROUP) {
        for (int slice = 0; slice * TILE_K < k; ++slice) {
            Barrier& landed = ring.reserve(slice, sizeof(Stage));
            load_slice(stages[slice % DEPTH], a, b, slice, landed);
        }
    } else if (threadIdx.x < 2 * WARPGROUP) {
        Accumulators acc = {};
        for (int slice = 0; slice * TILE_K < k; ++slice) {
            ring.wait_for(slice);
            multiply_slice(acc, stages[slice % DEPTH]);
            ring.release(slice);
        }
        store_tile(acc, c, m, n);
    }
}

// Launched like with_a_producer, on a grid whose x is even. Two blocks, one above the other, form a
// cluster. They need the same slices of B, so each loads half of every slice for both.
template <int DEPTH>
__global__ void __launch_bounds__(2 * WARPGROUP + 32) __cluster_dims__(2)
    with_a_partner(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                   __half* c, int m, int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Ring<DEPTH> ring;
    if (threadIdx.x == 0) {
        ring.initialize(2 * 8);  // the consumer warps of both blocks
        publish_barriers();
    }
    // The barriers are ready, in both blocks.
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");

    const int slices = (k + TILE_K - 1) / TILE_K;
    if (threadIdx.x == 2 * WARPGROUP) {
        const int row = TILE_M * blockIdx.x, column = TILE_N * blockIdx.y;
        for (int slice = 0; slice < slices; ++slice) {
            Stage& stage = stages[slice % DEPTH];
            Barrier& landed = ring.reserve(slice, sizeof(Stage));  // whoever sends the bytes
            start_load(stage.a, a, {0, 0, row, TILE_K * slice}, landed);
            for (int i = blockIdx.x % 2; i < TILE_N / PANEL_COLUMNS; i += 2) {
                const Corner at = {0, 0, TILE_K * slice, column + PANEL_COLUMNS * i};
                start_multicast<2>(stage.b[i], b, at, landed);
            }
        }
        ring.drain(slices);  // the partner still arrives at our barriers: outlive that
    } else if (threadIdx.x < 2 * WARPGROUP) {
        Accumulators acc = {};
        for (int slice = 0; slice < slices; ++slice) {
            ring.wait_for(slice);
            multiply_slice(acc, stages[slice % DEPTH]);
            ring.template release<2>(slice);  // tells both producers
        }
        store_tile(acc, c, m, n);
    }
}
