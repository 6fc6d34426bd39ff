// C = A * B for an A of a few rows, as when a language model makes one token: a GEMV.
//
// Each value of B is used only m times, so reading B takes all the time. Nothing is worth keeping
// in shared memory: the values go straight to registers, with many loads on their way at once.
//
//   a block    owns TILE_M x TILE_N of C, and its threads share out k
//   a thread   takes a patch of B in each step: WIDTH along k, and COLUMNS across
//
// At the end the threads add up what they have for the same columns, first within each warp.
//
// A's rows are contiguous. With ALIGNED, all rows as stored are whole vectors of 16 bytes.

#include "common/dependent_launch.cuh"
#include "common/reduce.cuh"
#include "common/vector.cuh"
#include "problem.cuh"
#include "schedule.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define B_TRANSPOSED true
#define ALIGNED true
#define TILE_M 2
#define TILE_N 8
#define TILE_K 1024
#define MIN_BLOCKS 4
#endif

using T = ELEMENT;
constexpr int WIDTH = 16 / sizeof(T);
using Vector = Pack<T, WIDTH>;

// Neighbouring threads read neighbouring vectors of a row as stored, so their loads coalesce.
constexpr int COLUMNS = B_TRANSPOSED ? TILE_N : WIDTH;
constexpr int THREADS_ACROSS = TILE_N / COLUMNS;
constexpr int THREADS = THREADS_ACROSS * (TILE_K / WIDTH), WARPS = THREADS / WARP_SIZE;

// Where rows along k are read value by value, a thread's values lie a warp apart. Then the lanes of
// each load are still neighbours.
constexpr int SPACING = B_TRANSPOSED && !ALIGNED ? WARP_SIZE : 1;

// A thread's values from `address` on. Those that are `count` or more away are zeros.
__device__ __forceinline__ Vector load_vector(const T* address, int count) {
    Vector vector;
    if constexpr (ALIGNED) {
        const uint4 bytes = count > 0 ? *reinterpret_cast<const uint4*>(address) : uint4{};
        vector = *reinterpret_cast<const Vector*>(&bytes);
    } else {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            vector.values[i] = i * SPACING < count ? address[i * SPACING] : T{};
        }
    }
    return vector;
}

// ROWS rows of a matrix as it is stored, each one vector long.
template <int ROWS>
struct Patch {
    Vector rows[ROWS];

    // `rows_left` and `columns_left` count from the corner to the matrix's edges.
    __device__ Patch(const T* corner, int64_t stride, int rows_left, int columns_left) {
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            rows[i] = load_vector(corner + i * stride, i < rows_left ? columns_left : 0);
        }
    }

    __device__ float at(int row, int column) const {
        return to_float(rows[row].values[column]);
    }
};

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply_by_few_rows(const T* a, const T* b, T* c, float* workspace, Problem problem,
                         Schedule schedule) {
    __shared__ float warp_sums[WARPS][TILE_M][TILE_N];

    const auto [a_strides, b_strides, inner_count, m, n, k] = problem;
    const WorkTile work = schedule.of_block(k);
    const Place place = work.place;
    const int column = threadIdx.x % THREADS_ACROSS * COLUMNS;  // within the tile
    const unsigned along = threadIdx.x / THREADS_ACROSS;
    const int k_in_step = along / SPACING * SPACING * WIDTH + along % SPACING;
    const int rows_left = m - place.row, columns_left = n - place.column - column;
    a += matrix_offset(a_strides, place.matrix, inner_count) + place.row * a_strides.row;
    b += matrix_offset(b_strides, place.matrix, inner_count);
    b += (place.column + column) * (B_TRANSPOSED ? b_strides.row : 1);
    wait_for_earlier_kernels();

    float acc[TILE_M][COLUMNS] = {};
#pragma unroll 1
    for (int at = work.first_k + k_in_step; at < work.end_k; at += TILE_K) {
        const int k_left = work.end_k - at;
#if B_TRANSPOSED
        const Patch<COLUMNS> b_patch(b + at, b_strides.row, columns_left, k_left);
#else
        const Patch<WIDTH> b_patch(b + at * b_strides.row, b_strides.row, k_left, columns_left);
#endif
        const Patch<TILE_M> a_patch(a + at, a_strides.row, rows_left, k_left);
#pragma unroll
        for (int e = 0; e < WIDTH; ++e) {
#pragma unroll
            for (int j = 0; j < COLUMNS; ++j) {
                const float factor = B_TRANSPOSED ? b_patch.at(j, e) : b_patch.at(e, j);
#pragma unroll
                for (int i = 0; i < TILE_M; ++i) acc[i][j] += a_patch.at(i, e) * factor;
            }
        }
    }
    let_next_kernel_start();

    const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int i = 0; i < TILE_M; ++i) {
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j) {
#pragma unroll
            for (int distance = WARP_SIZE / 2; distance >= THREADS_ACROSS; distance /= 2) {
                acc[i][j] += __shfl_xor_sync(ALL_LANES, acc[i][j], distance);
            }
            if (lane < THREADS_ACROSS) warp_sums[warp][i][column + j] = acc[i][j];
        }
    }
    __syncthreads();  // every warp's sums are in place

    c += (int64_t{place.matrix} * m + place.row) * n + place.column;
    for (int index = threadIdx.x; index < min(TILE_M, rows_left) * TILE_N; index += THREADS) {
        const int i = index / TILE_N, j = index % TILE_N;
        float sum = 0;
#pragma unroll
        for (int each = 0; each < WARPS; ++each) sum += warp_sums[each][i][j];
        if (!work.is_whole()) {
            *schedule.partial(workspace, work.slot).at(i, j) = sum;
        } else if (place.column + j < n) {
            c[int64_t{i} * n + j] = from_float<T>(sum);
        }
    }
}
