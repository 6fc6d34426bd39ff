// LayerNorm and RMSNorm: instance norm's kernels, with a weight for each column of a row.
//
//   x             [rows, size]; `in_x` finds each row, so rows may be a view's tokens or heads
//   y             [rows, size], contiguous
//   weight, bias  [heads, size], or null. Row r uses head r % heads, and mostly heads = 1
//
// With CENTRED a row's mean is subtracted, which is LayerNorm. Without, the mean is taken to be 0,
// which makes the variance the mean square: RMSNorm. WIDTH divides size and every row's offset.
//
// rows_by_lanes gives a short row LANES threads of a warp, and rows_by_block a longer one a block.
// Both keep it in registers. long_rows reads twice what does not fit.
//
// Instance: rows_by_lanes<__half, __half, 8, 2, false, 2, 8>
// Instance: rows_by_block<__half, float, 8, 4, true, 1>
// Instance: long_rows<float, float, 4, 8, true, 1>
#include "common/dependent_launch.cuh"
#include "instance_norm/chunk.cuh"
#include "transformer/offsets.cuh"
#include "transformer/parameters.cuh"

// Where one row lies in each tensor, and what its threads do with a chunk of it.
template <typename T, typename P, int WIDTH, int VECTORS, bool CENTRED>
struct Row {
    using Held = Chunk<T, WIDTH, VECTORS>;
    // Parameters that are loaded with x save a second wait for memory, if registers can hold them.
    static constexpr bool LOADS_AHEAD =
        VECTORS * WIDTH * (sizeof(float) + (CENTRED ? 2 : 1) * sizeof(P)) <= 48 * sizeof(float);
    const T* x;
    T* y;
    const P* weight;
    const P* bias;
    Parameters<P, WIDTH> weights[VECTORS], biases[VECTORS];

    __device__ __forceinline__ Row(const T* x_row, T* all_y, const P* all_weights,
                                   const P* all_biases, unsigned row, int size, FastDivmod heads)
        : x(x_row), y(all_y + static_cast<int64_t>(row) * size) {
        const int64_t parameters = static_cast<int64_t>(heads.divmod(row)) * size;
        weight = all_weights ? all_weights + parameters : nullptr;
        bias = all_biases ? all_biases + parameters : nullptr;
    }

    __device__ __forceinline__ void load_parameters(int v, int column) {
        if (weight) weights[v].load(weight + column);
        if (CENTRED && bias) biases[v].load(bias + column);
    }

    // Counting in vectors lets the compiler see that a chunk has no loose values.
    __device__ __forceinline__ Held load(int first_vector, int vectors, int rank, int threads) {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            const int vector = rank + v * threads;
            if (LOADS_AHEAD && vector < vectors)
                load_parameters(v, (first_vector + vector) * WIDTH);
        }
        const T pivot = CENTRED ? x[0] : from_float<T>(0.0f);
        return Held(x, static_cast<int64_t>(first_vector) * WIDTH, vectors * WIDTH, pivot, rank,
                    threads);
    }

    static __device__ __forceinline__ Moments moments(const Held& chunk) {
        if constexpr (CENTRED) return chunk.moments();
        const float count = chunk.vectors_held * WIDTH;
        return {count, 0.0f, chunk.sum([](float value) { return value * value; })};
    }

    __device__ __forceinline__ void store(const Held& chunk, Moments of_row, float eps) {
        const float mean = CENTRED ? of_row.mean : 0.0f;
        const float scale = rsqrtf(variance(of_row) + eps);
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            if (v >= chunk.vectors_held) break;
            const int column = chunk.first_vector + v * chunk.vector_stride;
            if (!LOADS_AHEAD) load_parameters(v, column);

            Pack<T, WIDTH> vector;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                const float normal = (chunk.values[v][i] - mean) * scale;
                vector.values[i] =
                    from_float<T>(normal * (weight ? weights[v][i] : 1.0f) + biases[v][i]);
            }
            store_global(y + column, vector);
        }
    }
};

template <typename T, typename P, int WIDTH, int VECTORS, bool CENTRED, int DIMS>
__global__ void __launch_bounds__(1024)
    rows_by_block(const T* x, T* y, const P* weight, const P* bias, float eps, int size,
                  OffsetCalculator<DIMS> in_x, FastDivmod heads) {
    wait_for_earlier_kernels();
    Row<T, P, WIDTH, VECTORS, CENTRED> row(x + in_x.offset(blockIdx.x), y, weight, bias, blockIdx.x,
                                           size, heads);
    const auto chunk = row.load(0, size / WIDTH, threadIdx.x, blockDim.x);
    let_next_kernel_start();
    row.store(chunk, block_merge(row.moments(chunk)), eps);
}

template <typename T, typename P, int WIDTH, int VECTORS, bool CENTRED, int DIMS, int LANES>
__global__ void rows_by_lanes(const T* x, T* y, const P* weight, const P* bias, float eps, int size,
                              OffsetCalculator<DIMS> in_x, FastDivmod heads, unsigned rows) {
    wait_for_earlier_kernels();
    const unsigned subwarp = blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES;
    // A subwarp with no row holds nothing, and joins its warp's shuffles like the others.
    const unsigned number = subwarp < rows ? subwarp : 0;
    Row<T, P, WIDTH, VECTORS, CENTRED> row(x + in_x.offset(number), y, weight, bias, number, size,
                                           heads);
    const auto chunk = row.load(0, subwarp < rows ? size / WIDTH : 0, threadIdx.x % LANES, LANES);
    let_next_kernel_start();
    const Moments mine = row.moments(chunk);
    // Groups whose means are all 0 merge by a plain sum, in a third of the shuffles.
    const Moments of_row = CENTRED
                               ? warp_merge(mine, LANES)
                               : Moments{static_cast<float>(size), 0.0f, warp_sum(mine.m2, LANES)};
    row.store(chunk, of_row, eps);
}

template <typename T, typename P, int WIDTH, int VECTORS, bool CENTRED, int DIMS>
__global__ void __launch_bounds__(1024)
    long_rows(const T* x, T* y, const P* weight, const P* bias, float eps, int size,
              OffsetCalculator<DIMS> in_x, FastDivmod heads) {
    wait_for_earlier_kernels();
    Row<T, P, WIDTH, VECTORS, CENTRED> row(x + in_x.offset(blockIdx.x), y, weight, bias, blockIdx.x,
                                           size, heads);
    const int vectors = size / WIDTH, chunk_vectors = blockDim.x * VECTORS;
    const auto load = [&](int first) {
        return row.load(first, min(chunk_vectors, vectors - first), threadIdx.x, blockDim.x);
    };
    Moments mine = {};
    for (int first = 0; first < vectors; first += chunk_vectors) {
        mine = merge(mine, row.moments(load(first)));
    }
    const Moments of_row = block_merge(mine);
    for (int first = 0; first < vectors; first += chunk_vectors)
        row.store(load(first), of_row, eps);
}
