// C = A * B on tensor cores, for A [m, k] and B [k, n] of any size, in fp16 or bf16.
// The accumulators are fp32.
//
//   a block    owns TILE_M x TILE_N of C, and brings A and B to shared memory, TILE_K at a time
//   a warp     owns WARP_M x WARP_N of that tile, as accumulators in its lanes' registers
//   one mma    adds a 16 x 16 piece of A times a 16 x 8 piece of B to 16 x 8 of those accumulators
//
// Tensor cores are so fast that the work lies in feeding them. Both levels of memory run ahead:
// while a warp multiplies one *slice* of 16 along k, it reads the next from shared memory, and the
// tiles of the next STAGES - 1 steps are on their way from global memory.
//
// Launch one block of THREADS for each work tile, with sizeof(Shared) of shared memory.

#include "common/async_copy.cuh"
#include "common/dependent_launch.cuh"
#include "common/mma.cuh"
#include "output_tile.cuh"
#include "problem.cuh"
#include "reader.cuh"
#include "schedule.cuh"
#include "swizzled_tile.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define A_TRANSPOSED false
#define B_TRANSPOSED false
#define ALIGNED true  // the rows of A and B are whole vectors
#define PAIRS false   // they are not, but they are whole pairs of values
#define TILE_M 256
#define TILE_N 128
#define TILE_K 32
#define WARP_M 64
#define WARP_N 64
#define STAGES 2
#define MIN_BLOCKS 1
#endif

using T = ELEMENT;

constexpr int WARPS_N = TILE_N / WARP_N;
constexpr int THREADS = 32 * (TILE_M / WARP_M) * WARPS_N;
constexpr int SLICES = TILE_K / 16;

// One operand's way from global memory, through shared memory, to the registers that mma reads.
// A tile keeps the layout that it has in global memory, because ldmatrix can transpose for free.
template <int TILE_SIDE, bool K_IN_ROWS>
struct Loader {
    static constexpr int WIDTH = PAIRS ? 2 : VECTOR_SIZE;
    using TileReader = Reader<T, WIDTH, TILE_SIDE, TILE_K, K_IN_ROWS, THREADS, ALIGNED || PAIRS>;
    using Tile = SwizzledTile<T, TileReader::ROWS, TileReader::COLUMNS>;
    TileReader reader;

#if __CUDA_ARCH__ >= 800 && (ALIGNED || PAIRS)
    // cp.async goes straight to shared memory, in the background.
    __device__ void start_copy(Tile& tile) {
#pragma unroll
        for (int pass = 0; pass < TileReader::PASSES; ++pass) {
            T* target = tile.at(reader.row(pass), reader.column(pass));
            if constexpr (PAIRS) {
                copy_4_async(target, reader.address(pass), reader.inside(pass));
            } else {
                copy_16_async(target, reader.address(pass), reader.inside(pass));
            }
        }
        reader.next_tile();
    }

    __device__ void finish_copy(Tile&) {}
#else
    // A T4 has no cp.async, and no GPU has one for single 16-bit values. Then the loads go to
    // registers, and are stored after the step's arithmetic.
    uint4 vectors[TileReader::PASSES];

    __device__ void start_copy(Tile&) {
#pragma unroll
        for (int pass = 0; pass < TileReader::PASSES; ++pass) {
            vectors[pass] = reader.template load<uint4>(pass);
        }
        reader.next_tile();
    }

    __device__ void finish_copy(Tile& tile) {
#pragma unroll
        for (int pass = 0; pass < TileReader::PASSES; ++pass) {
            *reinterpret_cast<uint4*>(tile.at(reader.row(pass), reader.column(pass))) =
                vectors[pass];
        }
    }
#endif

    // Reads four 8 x 8 matrices. Each group of eight lanes names the corner of one of them.
    __device__ static void read_matrices(unsigned (&matrices)[4], Tile& tile, unsigned side,
                                         unsigned k) {
        const unsigned row_in_matrix = threadIdx.x % 8;
        if constexpr (K_IN_ROWS) {
            ldmatrix_x4(matrices, tile.at(side + row_in_matrix, k));
        } else {
            ldmatrix_x4_trans(matrices, tile.at(k + row_in_matrix, side));
        }
    }
};

using LoaderA = Loader<TILE_M, !A_TRANSPOSED>;
using LoaderB = Loader<TILE_N, B_TRANSPOSED>;
using Output = OutputTile<T, TILE_M, TILE_N, THREADS>;

struct Stage {
    LoaderA::Tile a;
    LoaderB::Tile b;
};

union Shared {
    Stage stages[STAGES];               // a ring: step s uses stage s % STAGES
    SwizzledTile<T, TILE_M, TILE_N> c;  // after the last step
};

// A lane's part of one slice of the warp's A and B. common/mma.cuh says which values those are.
struct Fragments {
    unsigned a[WARP_M / 16][4];
    unsigned b[WARP_N / 16][4];  // each holds two of mma's 16 x 8 pieces
};

// `row` and `column` are the warp's first within the block's tile.
__device__ __forceinline__ Fragments read_fragments(Stage& stage, int slice, unsigned row,
                                                    unsigned column) {
    // mma wants A's matrices in the order down, then along k; and B's along k, then across.
    const unsigned matrix = threadIdx.x % 32 / 8;
    const unsigned first = matrix % 2 * 8, second = matrix / 2 * 8;
    Fragments fragments;
#pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
        LoaderA::read_matrices(fragments.a[i], stage.a, row + 16 * i + first, 16 * slice + second);
    }
#pragma unroll
    for (int j = 0; j < WARP_N / 16; ++j) {
        LoaderB::read_matrices(fragments.b[j], stage.b, column + 16 * j + second,
                               16 * slice + first);
    }
    return fragments;
}

using Accumulators = float[WARP_M / 16][WARP_N / 8][4];

__device__ __forceinline__ void add_products(Accumulators& acc, const Fragments& fragments) {
#pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
#pragma unroll
        for (int j = 0; j < WARP_N / 16; ++j) {
            const auto& b = fragments.b[j];
            mma_m16n8k16<T>(acc[i][2 * j], fragments.a[i], b[0], b[1]);
            mma_m16n8k16<T>(acc[i][2 * j + 1], fragments.a[i], b[2], b[3]);
        }
    }
}

// Where all of k fits in one tile there is nothing to run ahead to, and a pipeline would spend most
// of its instructions on tiles of zeros.
__device__ __forceinline__ void multiply_in_one_step(Accumulators& acc, LoaderA a_loader,
                                                     LoaderB b_loader, Stage& stage, unsigned row,
                                                     unsigned column) {
    a_loader.start_copy(stage.a);
    b_loader.start_copy(stage.b);
    a_loader.finish_copy(stage.a);
    b_loader.finish_copy(stage.b);
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();  // everyone's part of the stage has landed
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
        add_products(acc, read_fragments(stage, slice, row, column));
    }
}

// Rounds a lane's accumulators to T, and puts each in its place in the block's tile of C.
__device__ __forceinline__ void stage_tile(const Accumulators& acc, const Output& output,
                                           unsigned row, unsigned column) {
    const unsigned lane = threadIdx.x % 32;
    row += lane / 4;
    column += lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
#pragma unroll
        for (int j = 0; j < WARP_N / 8; ++j) {
#pragma unroll
            for (int e = 0; e < 4; ++e) {
                T* target = output.at(row + 16 * i + e / 2 * 8, column + 8 * j + e % 2);
                *target = from_float<T>(acc[i][j][e]);
            }
        }
    }
}

// For a block that had only a part of k. `rows` counts from its tile's top to C's edge.
__device__ __forceinline__ void store_partial(const Accumulators& acc, Partial partial, int rows,
                                              int row, int column) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < WARP_M / 8; ++i) {
        const int my_row = row + 8 * i + lane / 4;
        if (my_row >= rows) return;
#pragma unroll
        for (int j = 0; j < WARP_N / 8; ++j) {
            const float* pair = &acc[i / 2][j][i % 2 * 2];
            float* target = partial.at(my_row, column + 8 * j) + lane % 4 * 2;
            *reinterpret_cast<float2*>(target) = {pair[0], pair[1]};
        }
    }
}

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply_on_tensor_cores(const T* a, const T* b, T* c, float* workspace, Problem problem,
                             Schedule schedule) {
    extern __shared__ Shared shared[];
    Stage* stages = shared->stages;

    const auto [a_strides, b_strides, inner_count, m, n, k] = problem;
    const WorkTile work = schedule.of_block(k);
    const auto [place, first_k, end_k, slot] = work;
    a += matrix_offset(a_strides, place.matrix, inner_count);
    b += matrix_offset(b_strides, place.matrix, inner_count);
    LoaderA a_loader{{a, a_strides.row, place.row, m, first_k, end_k}};
    LoaderB b_loader{{b, b_strides.row, place.column, n, first_k, end_k}};

    // This warp's first element within the block's tile.
    const unsigned warp = threadIdx.x / 32;
    const unsigned row = warp / WARPS_N * WARP_M, column = warp % WARPS_N * WARP_N;

    wait_for_earlier_kernels();
    Accumulators acc = {};
#if STAGES == 1  // only for a k of at most TILE_K
    multiply_in_one_step(acc, a_loader, b_loader, stages[0], row, column);
#else
    // Fill all stages but one. Tiles past the end of k are zeros, and cost no read.
    for (int stage = 0; stage < STAGES - 1; ++stage) {
        a_loader.start_copy(stages[stage].a);
        b_loader.start_copy(stages[stage].b);
        a_loader.finish_copy(stages[stage].a);
        b_loader.finish_copy(stages[stage].b);
        commit_copies();
    }
    wait_for_copies<STAGES - 2>();
    __syncthreads();  // everyone's part of the first stage has landed

    Fragments fragments = read_fragments(stages[0], 0, row, column);
    int current = 0, vacant = STAGES - 1;
    for (int step = 0; step < ceil_div(end_k - first_k, TILE_K); ++step) {
        a_loader.start_copy(stages[vacant].a);
        b_loader.start_copy(stages[vacant].b);

#pragma unroll
        for (int ahead = 1; ahead < SLICES; ++ahead) {
            const Fragments coming = read_fragments(stages[current], ahead, row, column);
            add_products(acc, fragments);
            fragments = coming;
        }

        a_loader.finish_copy(stages[vacant].a);
        b_loader.finish_copy(stages[vacant].b);
        commit_copies();
        wait_for_copies<STAGES - 2>();
        // One barrier does two jobs: everyone's part of the next stage has landed, and everyone has
        // finished reading the current one, which the following step overwrites.
        __syncthreads();
        vacant = current;
        current = current + 1 == STAGES ? 0 : current + 1;

        const Fragments coming = read_fragments(stages[current], 0, row, column);
        add_products(acc, fragments);
        fragments = coming;
    }
#endif
    let_next_kernel_start();
    wait_for_copies<0>();

    if (!work.is_whole()) {
        return store_partial(acc, schedule.partial(workspace, slot), m - place.row, row, column);
    }
    c += (int64_t{place.matrix} * m + place.row) * n + place.column;
    const Output output{shared->c, c, n, m - place.row, n - place.column};
    __syncthreads();  // nobody reads or fills a stage any more, so C's tile can take their place
    stage_tile(acc, output, row, column);
    __syncthreads();  // the tile is complete before threads store what other warps put there
    output.store();
}
