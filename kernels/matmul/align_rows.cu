// Copies a batch of matrices with any strides into the form that reader.cuh needs: contiguous, with
// every row filled up with zeros to a multiple of 16 bytes.
//
// A matmul reads each value once for every tile that needs it, dozens of times in all. One extra
// copy costs less than doing all those reads in narrow, misaligned pieces.
//
// threadIdx.y picks a row, and the threads along x share it.

#include "common/vector.cuh"
#include "problem.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#endif
#ifndef RUN
#define RUN 4
#endif
#ifndef UNROLL
#define UNROLL 4
#endif

using T = ELEMENT;

struct Source {
    Strides strides;
    int64_t column_stride;
    int inner_count, matrices, rows, columns;
};

__global__ void align_rows(const T* __restrict__ x, T* __restrict__ aligned, Source source) {
    const int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;  // counted over the batch
    const int64_t matrix = row / source.rows;
    if (matrix >= source.matrices) return;

    constexpr int ALIGNMENT = 16 / sizeof(T);
    const int length = divide_up(source.columns, ALIGNMENT) * ALIGNMENT;
    x += matrix_offset(source.strides, matrix, source.inner_count);
    x += (row - matrix * source.rows) * source.strides.row;
    aligned += row * length;

    // A thread asks for several packs before it stores any, so that their waits overlap.
    const int spacing = blockDim.x * RUN;
    for (int first = threadIdx.x * RUN; first < length; first += UNROLL * spacing) {
        Pack<T, RUN> packs[UNROLL];
#pragma unroll
        for (int p = 0; p < UNROLL; ++p) {
#pragma unroll
            for (int i = 0; i < RUN; ++i) {
                const int column = first + p * spacing + i;
                packs[p].values[i] =
                    column < source.columns ? x[column * source.column_stride] : T{};
            }
        }
#pragma unroll
        for (int p = 0; p < UNROLL; ++p) {
            if (first + p * spacing < length) store_pack(aligned + first + p * spacing, packs[p]);
        }
    }
}
