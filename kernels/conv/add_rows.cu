// Adds up the partial sums that many blocks left, in a fixed order.
//
//   partials  [tables, rows, columns]
//   totals    [tables, columns]
//
// A block takes 32 columns of a table, and its warps share the rows.
//
// Instance: add_rows<__half>
#include "common/dependent_launch.cuh"
#include "common/reduce.cuh"
#include "common/vector.cuh"

template <typename T>
__global__ void add_rows(const float* partials, T* totals, int rows, int columns) {
    __shared__ float shared_by_warp[WARP_SIZE][WARP_SIZE];
    const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    const int warps = blockDim.x / WARP_SIZE, slabs = (columns + WARP_SIZE - 1) / WARP_SIZE;
    const long long table = blockIdx.x / slabs;
    const int column = blockIdx.x % slabs * WARP_SIZE + lane;
    partials += table * rows * columns + min(column, columns - 1);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    float sum = 0.0f;
#pragma unroll 8
    for (long long row = warp; row < rows; row += warps) sum += partials[row * columns];
    shared_by_warp[warp][lane] = sum;
    __syncthreads();  // every warp's sums are there before the first warp adds them
    if (warp > 0 || column >= columns) return;
#pragma unroll 8
    for (int other = 1; other < warps; ++other) sum += shared_by_warp[other][lane];
    totals[table * columns + column] = from_float<T>(sum);
}
