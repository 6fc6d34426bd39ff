// Instance norm for channels_last tensors with small planes: a block, or a cluster of BLOCKS, holds
// a *slab* of neighbouring channels in its registers, at every pixel of an image.
//
//   x, y          [batch, pixels, channels], with channels a multiple of WIDTH
//   weight, bias  [channels], or null
//
// The threads are a table. Each of its COLUMNS has one vector of the slab, and its rows take turns
// at the pixels. They take VECTORS turns, of which only the last may be short.
//
// A small call spends its time waiting for one instruction after another. So the table's shape is
// fixed at compile time, which leaves few of them. channels_last.cu takes any size, with more.
//
// Instance: normalize_resident_slabs<__half, float, 2, 4, 8, 8, 1>
// Instance: normalize_resident_slabs<float, float, 1, 2, 4, 1, 1>
#include "common/dependent_launch.cuh"
#include "common/words.cuh"
#include "instance_norm/cluster.cuh"
#include "instance_norm/normalizer.cuh"

// Sums over each column of the table. Every thread must call, and gets its own column's sums.
// `shared_by_warp` has a row for each warp of the cluster, and serves one call only.
template <int BLOCKS, int WIDTH, int ALL_WARPS, int COLUMNS>
__device__ __forceinline__ void column_sums(
    Pack<float, WIDTH>& sums, Pack<float, WIDTH> (&shared_by_warp)[ALL_WARPS][COLUMNS]) {
    constexpr int WARP_ROWS = WARP_SIZE / COLUMNS;
    warp_sums(sums.values, WARP_SIZE, COLUMNS);
    if constexpr (ALL_WARPS == 1) return;

    const int column = threadIdx.x % COLUMNS, warp_row = threadIdx.x % WARP_SIZE / COLUMNS;
    const int warp = blockIdx.x % BLOCKS * (ALL_WARPS / BLOCKS) + threadIdx.x / WARP_SIZE;
    for (int block = warp_row; block < BLOCKS; block += WARP_ROWS) {
        *in_block<BLOCKS>(&shared_by_warp[warp][column], block) = sums;
    }
    cluster_sync<BLOCKS>();  // every warp has written its sums before any warp reads them all

    sums = {};
#pragma unroll
    for (int first = 0; first < ALL_WARPS; first += WARP_ROWS) {
        if (first + warp_row >= ALL_WARPS) break;
        const Pack<float, WIDTH> of_warp = shared_by_warp[first + warp_row][column];
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) sums.values[i] += of_warp.values[i];
    }
    warp_sums(sums.values, WARP_SIZE, COLUMNS);
}

// The grid is (slabs * BLOCKS, batch).
template <typename T, typename P, int WIDTH, int VECTORS, int COLUMNS, int WARPS, int BLOCKS>
__global__ void __launch_bounds__(WARPS* WARP_SIZE) CLUSTER_OF(BLOCKS)
    normalize_resident_slabs(const T* x, T* y, const P* weight, const P* bias, int channels,
                             int pixels, float eps) {
    constexpr int BLOCK_ROWS = WARPS * WARP_SIZE / COLUMNS, ROWS = BLOCKS * BLOCK_ROWS;
    __shared__ Pack<float, WIDTH> shared_by_warp[2][BLOCKS * WARPS][COLUMNS];
    const int row = blockIdx.x % BLOCKS * BLOCK_ROWS + threadIdx.x / COLUMNS;
    const int own_channel = (blockIdx.x / BLOCKS * COLUMNS + threadIdx.x % COLUMNS) * WIDTH;
    const int channel = min(own_channel, channels - WIDTH);  // spare columns repeat the last
    const int start = blockIdx.y * pixels * channels + channel;
    const auto pixel = [=](int v) { return row + v * ROWS; };
    const auto holds = [=](int v) { return v < VECTORS - 1 || pixel(v) < pixels; };
    enter_cluster<BLOCKS>();
    wait_for_earlier_kernels();

    Words<T, WIDTH> pivots, held[VECTORS];
    Affine affines[WIDTH];
    pivots.load(x + start);
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        if (holds(v)) held[v].load(x + start + pixel(v) * channels);
    }
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) affines[i] = load_affine(weight, bias, channel + i);

    const float count = pixels;
    const auto value = [&](int v, int i) { return held[v][i] - pivots[i]; };
    Pack<float, WIDTH> sums = {}, squares = {};
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            if (holds(v)) sums.values[i] += value(v, i);
        }
    }
    column_sums<BLOCKS>(sums, shared_by_warp[0]);

    const auto mean = [&](int i) { return per_value(sums.values[i], count); };
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            const float distance = value(v, i) - mean(i);
            if (holds(v)) squares.values[i] += distance * distance;
        }
    }
    column_sums<BLOCKS>(squares, shared_by_warp[1]);

    if (own_channel >= channels) return;
    Normalizer normalizers[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
        normalizers[i] = make_normalizer({count, mean(i), squares.values[i]}, affines[i], eps);
    }
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        Pack<T, WIDTH> vector;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            vector.values[i] = from_float<T>(normalizers[i](value(v, i)));
        }
        if (holds(v)) store_global(y + start + pixel(v) * channels, vector);
    }
}
