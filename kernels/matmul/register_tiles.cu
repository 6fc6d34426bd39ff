// C = A * B in ordinary float32 arithmetic, for A [m, k] and B [k, n] of any size.
//
// An SM can do far more multiply-adds than loads, so each value that is loaded must be
// used many times. Tiles within tiles see to that:
//
//   a block    owns TILE_M x TILE_N of C, and brings A and B to shared memory, TILE_K at a time
//   a thread   owns THREAD_M x THREAD_N of that tile, as accumulators in registers
//
// For each k, a thread reads THREAD_M values of A and THREAD_N of B from shared memory, and
// multiplies every pair: with 16 x 8, that is 128 multiply-adds for six 16-byte loads.
//
// Launch one block of THREADS for each work tile, with sizeof(Stage[2]) of shared memory.

#include "common/async_copy.cuh"
#include "common/dependent_launch.cuh"
#include "common/vector.cuh"
#include "problem.cuh"
#include "reader.cuh"
#include "schedule.cuh"

#ifndef ELEMENT
#define ELEMENT float
#define A_TRANSPOSED false
#define B_TRANSPOSED false
#define ALIGNED true  // the rows of A and B are whole vectors
#define RAGGED false  // the rows of C are not
#define TILE_M 128
#define TILE_N 128
#define TILE_K 8
#define WARP_M 64
#define WARP_N 64
#define MIN_BLOCKS 2
#endif

using T = ELEMENT;

// A warp's lanes form a 4 x 8 grid, and each takes a vector of 4 neighbouring rows and one of 4
// neighbouring columns. That covers 16 x 32 of C, and repeats to fill the warp's WARP_M x WARP_N.
// So lanes read neighbouring vectors or the very same one, and no read has a bank conflict.
constexpr int VECTOR = 4;
constexpr int LANES_M = 4, LANES_N = 8;
constexpr int THREAD_M = WARP_M / LANES_M, THREAD_N = WARP_N / LANES_N;
constexpr int WARPS_N = TILE_N / WARP_N;
constexpr int THREADS = 32 * (TILE_M / WARP_M) * WARPS_N;

// One step's tiles. Both are indexed by k first, however A and B are stored, so that a vector is
// one load. The padding moves each k four banks on, which spreads out the stores that transpose.
struct alignas(16) Stage {
    float a[TILE_K][TILE_M + VECTOR];
    float b[TILE_K][TILE_N + VECTOR];
};

// Prefetches an operand's tiles from global to shared memory. Work between `fetch` and `store`
// hides the wait.
template <int TILE_SIDE, bool K_IN_ROWS>
struct Prefetcher {
    using Tile = float[TILE_K][TILE_SIDE + VECTOR];

#if __CUDA_ARCH__ >= 800 && !ALIGNED
    // Single values go straight to their places, by cp.async.
    static_assert(sizeof(T) == sizeof(float), "a copy cannot convert");
    using TileReader = Reader<T, 1, TILE_SIDE, TILE_K, K_IN_ROWS, THREADS, true>;
    TileReader reader;

    __device__ void fetch(Tile& tile) {
#pragma unroll
        for (int pass = 0; pass < TileReader::PASSES; ++pass) {
            const unsigned row = reader.row(pass), column = reader.column(pass);
            float* target = K_IN_ROWS ? &tile[column][row] : &tile[row][column];
            copy_4_async(target, reader.address(pass), reader.inside(pass));
        }
        commit_copies();
        reader.next_tile();
    }

    __device__ void store(Tile&) const {
        wait_for_copies<0>();
    }
#else
    // Vectors go by way of registers. A load holds a thread up only when its value is needed.
    using TileReader = Reader<T, VECTOR, TILE_SIDE, TILE_K, K_IN_ROWS, THREADS, ALIGNED>;
    TileReader reader;
    Pack<T, VECTOR> vectors[TileReader::PASSES];

    __device__ void fetch(Tile&) {
#pragma unroll
        for (int pass = 0; pass < TileReader::PASSES; ++pass) vectors[pass] = reader.load(pass);
        reader.next_tile();
    }

    __device__ void store(Tile& tile) const {
#pragma unroll
        for (int pass = 0; pass < TileReader::PASSES; ++pass) {
            const unsigned row = reader.row(pass), column = reader.column(pass);
            Pack<float, VECTOR> vector;
#pragma unroll
            for (int i = 0; i < VECTOR; ++i) vector.values[i] = to_float(vectors[pass].values[i]);

            if constexpr (K_IN_ROWS) {
#pragma unroll
                for (int i = 0; i < VECTOR; ++i) tile[column + i][row] = vector.values[i];
            } else {
                store_pack(&tile[row][column], vector);
            }
        }
    }
#endif
};

// What a thread needs for one k: its part of a column of A, and of a row of B.
struct Factors {
    float a[THREAD_M];
    float b[THREAD_N];
};

// Reads a thread's vectors, which lie LANES vectors apart.
template <int LANES, int COUNT>
__device__ __forceinline__ void read_vectors(float (&values)[COUNT], const float* first) {
#pragma unroll
    for (int i = 0; i < COUNT; i += VECTOR) {
        const Pack<float, VECTOR> vector = load_pack<VECTOR>(first + i * LANES);
#pragma unroll
        for (int j = 0; j < VECTOR; ++j) values[i + j] = vector.values[j];
    }
}

__device__ __forceinline__ Factors read_factors(const Stage& stage, int k, int row, int column) {
    Factors factors;
    read_vectors<LANES_M>(factors.a, &stage.a[k][row]);
    read_vectors<LANES_N>(factors.b, &stage.b[k][column]);
    return factors;
}

// Fully unrolled, so that every index is a constant and the accumulators can stay in registers.
__device__ __forceinline__ void add_products(float (&acc)[THREAD_M][THREAD_N],
                                             const Factors& factors) {
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
        for (int j = 0; j < THREAD_N; ++j) acc[i][j] += factors.a[i] * factors.b[j];
    }
}

// Stores the accumulators of the thread whose first element is c[first_row][first_column].
__device__ __forceinline__ void store_tile(const float (&acc)[THREAD_M][THREAD_N], T* c, int m,
                                           int n, int first_row, int first_column) {
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
        const int64_t row = first_row + i / VECTOR * VECTOR * LANES_M + i % VECTOR;
#pragma unroll
        for (int j = 0; j < THREAD_N; j += VECTOR) {
            const int column = first_column + j * LANES_N;
            if (row >= m || column >= n) continue;

            Pack<T, VECTOR> vector;
#pragma unroll
            for (int e = 0; e < VECTOR; ++e) vector.values[e] = from_float<T>(acc[i][j + e]);
            store_pack(c + row * n + column, vector);
        }
    }
}

// Where C is RAGGED, a thread's vectors are misaligned, and stored value by value they would write
// each sector four times. So a warp passes its rows through shared memory, one of each lane's at a
// time, and stores 32 neighbours at once. `corner` is the warp's, and `rows` and `columns` count
// from there to C's edges.
using Rows = float[LANES_M][WARP_N];
static_assert(THREADS / 32 * sizeof(Rows) <= sizeof(Stage[2]));

__device__ __forceinline__ void store_ragged(const float (&acc)[THREAD_M][THREAD_N], Rows& staged,
                                             T* corner, int n, int rows, int columns) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
        for (int j = 0; j < THREAD_N; j += VECTOR) {
            const Pack<float, VECTOR> sums{acc[i][j], acc[i][j + 1], acc[i][j + 2], acc[i][j + 3]};
            store_pack(&staged[lane / LANES_N][lane % LANES_N * VECTOR + j * LANES_N], sums);
        }
        __syncwarp();  // every lane's part is in the rows
        float values[LANES_M][WARP_N / 32];
#pragma unroll
        for (int each = 0; each < LANES_M; ++each) {
#pragma unroll
            for (int j = 0; j < WARP_N / 32; ++j) values[each][j] = staged[each][32 * j + lane];
        }
        __syncwarp();  // they have been read before the next ones overwrite them
#pragma unroll
        for (int each = 0; each < LANES_M; ++each) {
            const int row = (i / VECTOR * LANES_M + each) * VECTOR + i % VECTOR;
            T* target = corner + lane + int64_t{row} * n;
#pragma unroll
            for (int j = 0; j < WARP_N; j += 32) {
                const T value = from_float<T>(values[each][j / 32]);
                if (row < rows && j + lane < columns) target[j] = value;
            }
        }
    }
}

// For a block that had only a part of k. `rows` counts from its tile's top to C's edge.
__device__ __forceinline__ void store_partial(const float (&acc)[THREAD_M][THREAD_N],
                                              Partial partial, int rows, int first_row,
                                              int first_column) {
#pragma unroll
    for (int i = 0; i < THREAD_M; ++i) {
        const int row = first_row + i / VECTOR * VECTOR * LANES_M + i % VECTOR;
#pragma unroll
        for (int j = 0; j < THREAD_N; j += VECTOR) {
            const Pack<float, VECTOR> sums{acc[i][j], acc[i][j + 1], acc[i][j + 2], acc[i][j + 3]};
            if (row < rows) store_pack(partial.at(row, first_column + j * LANES_N), sums);
        }
    }
}

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply_in_register_tiles(const T* a, const T* b, T* c, float* workspace, Problem problem,
                               Schedule schedule) {
    extern __shared__ Stage stages[];  // two: one is read while the other is filled

    const auto [a_strides, b_strides, inner_count, m, n, k] = problem;
    const WorkTile work = schedule.of_block(k);
    const auto [place, first_k, end_k, slot] = work;
    a += matrix_offset(a_strides, place.matrix, inner_count);
    b += matrix_offset(b_strides, place.matrix, inner_count);
    c += int64_t{place.matrix} * m * n;
    Prefetcher<TILE_M, !A_TRANSPOSED> a_prefetcher{
        {a, a_strides.row, place.row, m, first_k, end_k}};
    Prefetcher<TILE_N, B_TRANSPOSED> b_prefetcher{
        {b, b_strides.row, place.column, n, first_k, end_k}};

    // This thread's first element within the block's tile.
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int row = warp / WARPS_N * WARP_M + lane / LANES_N * VECTOR;
    const int column = warp % WARPS_N * WARP_N + lane % LANES_N * VECTOR;

    wait_for_earlier_kernels();
    a_prefetcher.fetch(stages[0].a);
    b_prefetcher.fetch(stages[0].b);
    a_prefetcher.store(stages[0].a);
    b_prefetcher.store(stages[0].b);
    __syncthreads();  // the first tiles are complete before anyone reads them

    float acc[THREAD_M][THREAD_N] = {};
    Factors factors = read_factors(stages[0], 0, row, column);
    for (int step = 0; step < ceil_div(end_k - first_k, TILE_K); ++step) {
        const Stage& current = stages[step % 2];
        Stage& next = stages[1 - step % 2];
        a_prefetcher.fetch(next.a);
        b_prefetcher.fetch(next.b);

        // Shared memory takes time to answer too, so the factors are read one k ahead.
#pragma unroll
        for (int ahead = 1; ahead < TILE_K; ++ahead) {
            const Factors coming = read_factors(current, ahead, row, column);
            add_products(acc, factors);
            factors = coming;
        }

        a_prefetcher.store(next.a);
        b_prefetcher.store(next.b);
        // One barrier does two jobs: `next` is complete before anyone reads it, and everyone has
        // finished reading `current` before the following step overwrites it.
        __syncthreads();
        const Factors coming = read_factors(next, 0, row, column);
        add_products(acc, factors);
        factors = coming;
    }
    let_next_kernel_start();

    if (!work.is_whole()) {
        store_partial(acc, schedule.partial(workspace, slot), m - place.row, row, column);
    } else if constexpr (RAGGED) {
        const int top = place.row + warp / WARPS_N * WARP_M;
        const int left = place.column + warp % WARPS_N * WARP_N;
        __syncthreads();  // nobody reads a stage any more, so C's rows can take their place
        store_ragged(acc, reinterpret_cast<Rows*>(stages)[warp], c + int64_t{top} * n + left, n,
                     m - top, n - left);
    } else {
        store_tile(acc, c, m, n, place.row + row, place.column + column);
    }
}
