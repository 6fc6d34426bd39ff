// Copies a batch of matrices with any strides into the form that reader.cuh needs: contiguous, with
// every row filled up with zeros to `length`, a multiple of 16 bytes.
//
// A matmul reads each value once for every tile that needs it, dozens of times in all. One extra
// copy costs less than doing all those reads in narrow, misaligned pieces.
//
// threadIdx.y picks a row, and the threads along x share it. Several blocks may share long rows.

#include "common/dependent_launch.cuh"
#include "common/vector.cuh"
#include "problem.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define ADJACENT true  // the column stride is 1, which saves a 64-bit multiplication for each value
#endif

using T = ELEMENT;

struct Source {
    Strides strides;
    int64_t column_stride;
    int inner_count, matrices, rows, columns;
};

// A thread asks for four vectors of four values before it stores any, so that their waits overlap.
constexpr int VECTORS = 4, WIDTH = 4;

__global__ void align_rows(const T* x, T* aligned, Source source, int length) {
    const int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;  // counted over the batch
    const int64_t matrix = row / source.rows;
    let_next_kernel_start();  // safe before the wait: that one waits for this grid's end in turn
    wait_for_earlier_kernels();
    if (matrix >= source.matrices) return;

    x += matrix_offset(source.strides, matrix, source.inner_count);
    x += (row - matrix * source.rows) * source.strides.row;
    aligned += row * length;
    const int64_t stride = ADJACENT ? 1 : source.column_stride;

    const int spacing = blockDim.x * WIDTH;
    const int start = blockIdx.y * VECTORS * spacing + threadIdx.x * WIDTH;
    for (int64_t next = start; next < length; next += gridDim.y * VECTORS * spacing) {
        const int first = next;
        Pack<T, WIDTH> vectors[VECTORS];
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                const int column = first + v * spacing + i;
                vectors[v].values[i] = column < source.columns ? x[column * stride] : T{};
            }
        }
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
            if (first + v * spacing < length) store_pack(aligned + first + v * spacing, vectors[v]);
        }
    }
}
