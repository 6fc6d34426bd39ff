// Both gradients of a depthwise convolution, summed in float32. Along either axis, a tap joins
// output o to the padded coordinate p = o * stride + tap * dilation of x, so
//
//   x_grad[p]        = the sum of weight[tap] * grad[o], over the taps that reach p
//   weight_grad[tap] = the sum of x[p] * grad[o], over all images and pixels
//
// The two sums have the same values of grad, which are loaded once for both.
//
//   x, x_grad  [images, channels, height, width]. x_grad may be null
//   grad       [images, channels, out height, out width], in the same layout
//   weight     [channels, FILTER_HEIGHT, FILTER_WIDTH]
//   partials   [images, parts, channels, taps]: the blocks' sums, for add_rows.cu
//
// Write p as i * stride + *phase*. A tap reaches one phase only, and there o = i - tap * dilation /
// stride. So each phase is a convolution with a stride of 1, by its own few taps.
//
// Blocks share x as table.cuh says. A thread's step is a column of ROWS values of i, in every
// phase. There are no atomics, so results repeat bit for bit.
#include "common/words.cuh"
#include "conv/opaque.cuh"
#include "conv/table.cuh"

#ifndef FILTER_HEIGHT
#define FILTER_HEIGHT 3
#define FILTER_WIDTH 3
#define STRIDE_Y 2
#define STRIDE_X 2
#define DILATION_Y 1
#define DILATION_X 1
#define ROWS 4
#define WEIGHT_GRAD 1  // 0: only x_grad
#define MIN_BLOCKS 2
#endif

static_assert(RUN == LINE_CHANNELS, "in a plane, a thread takes one column");
constexpr int TAPS = FILTER_HEIGHT * FILTER_WIDTH;
constexpr int ABOVE = (FILTER_HEIGHT - 1) * DILATION_Y / STRIDE_Y;  // rows of grad above a step's
constexpr int SPAN = ABOVE + ROWS;

// ops/conv/depthwise_backward.py fills it in.
struct Geometry {
    int height, width, out_height, out_width;
    int padding_y, padding_x;
    int columns;  // of steps
};

using Weights = Pack<float, RUN>;
using Loaded = Words<Element, RUN>;

// One row of one channel's weight_grad.
struct FilterRow {
    float taps[FILTER_WIDTH];
};

__device__ __forceinline__ FilterRow merge(FilterRow a, const FilterRow& b) {
#pragma unroll
    for (int dx = 0; dx < FILTER_WIDTH; ++dx) a.taps[dx] += b.taps[dx];
    return a;
}

__device__ __forceinline__ FilterRow warp_merge(FilterRow mine, int lanes) {
#pragma unroll
    for (float& tap : mine.taps) tap = warp_sum(tap, lanes);
    return mine;
}

__device__ __forceinline__ bool is_inside(int coordinate, int size) {
    return static_cast<unsigned>(coordinate) < size;
}

// One thread's channels of one image.
struct Line {
    const Element *x, *grad;
    Element* x_grad;
    const Weights* weights;  // the first tap. The others follow, `lines` apart
    int lines, pixel_stride;
    FilterRow sums[FILTER_HEIGHT][RUN];

    // One phase of the step whose first i is (top, left).
    __device__ __forceinline__ void differentiate(int top, int left, int phase_y, int phase_x,
                                                  const Geometry& g) {
        const int column = left * STRIDE_X + phase_x - g.padding_x;
        int places[ROWS];  // in x, or negative in its padding
        Loaded inputs[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int row = (top + r) * STRIDE_Y + phase_y - g.padding_y;
            const bool exists = is_inside(row, g.height) & is_inside(column, g.width);
            places[r] = exists ? (row * g.width + column) * pixel_stride : -1;
            if (WEIGHT_GRAD && places[r] >= 0) inputs[r].load(x + places[r]);
        }

        int row_starts[SPAN];  // in grad, likewise
#pragma unroll
        for (int r = 0; r < SPAN; ++r) {
            const int row = top - ABOVE + r;
            row_starts[r] = is_inside(row, g.out_height) ? row * g.out_width * pixel_stride : -1;
        }

        float acc[ROWS][RUN] = {};
#pragma unroll
        for (int dx = 0; dx < FILTER_WIDTH; ++dx) {
            if (dx * DILATION_X % STRIDE_X != phase_x) continue;
            Loaded grads[SPAN];
            load_grads(grads, row_starts, left - dx * DILATION_X / STRIDE_X, g);
#pragma unroll
            for (int dy = 0; dy < FILTER_HEIGHT; ++dy) {
                if (dy * DILATION_Y % STRIDE_Y != phase_y) continue;
                const Weights tap = weights[(dy * FILTER_WIDTH + dx) * lines];
#pragma unroll
                for (int r = 0; r < ROWS; ++r) {
                    const Loaded& seen = grads[ABOVE + r - dy * DILATION_Y / STRIDE_Y];
#pragma unroll
                    for (int c = 0; c < RUN; ++c) {
                        acc[r][c] += tap.values[c] * seen[c];
                        if (WEIGHT_GRAD) sums[dy][c].taps[dx] += inputs[r][c] * seen[c];
                    }
                }
            }
        }

#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            Vector result;
#pragma unroll
            for (int c = 0; c < RUN; ++c) result.values[c] = from_float<Element>(acc[r][c]);
            if (x_grad && places[r] >= 0) store_global(x_grad + places[r], result);
        }
    }

    // Zeros outside the image. The compiler leaves out the rows that no tap uses.
    __device__ __forceinline__ void load_grads(Loaded (&grads)[SPAN], const int (&row_starts)[SPAN],
                                               int column, const Geometry& g) const {
        const int start = column < g.out_width ? column * pixel_stride : -1;
        const Element* first = opaque(grad + start);
#pragma unroll
        for (int row = 0; row < SPAN; ++row) {
            if ((start | row_starts[row]) >= 0) grads[row].load(first + row_starts[row]);
        }
    }
};

// The launch provides TAPS * lines of Weights in dynamic shared memory.
__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    depthwise_backward(const Element* grad, const Element* x, const Element* weight,
                       Element* x_grad, float* partials, const Geometry g, const Table table) {
    extern __shared__ Weights shared_weights[];
    const Cell cell(table, blockIdx.x);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    for (int tap = cell.lane; tap < TAPS && cell.exists; tap += table.lanes) {
#pragma unroll
        for (int c = 0; c < RUN; ++c) {
            shared_weights[tap * table.lines + cell.line].values[c] =
                to_float(weight[static_cast<long long>(cell.channel + c) * TAPS + tap]);
        }
    }
    __syncthreads();  // every tap is there before the line's other lanes read it

    const long long start = cell.offset(table, 0), out_pixels = g.out_height * g.out_width;
    grad += CHANNELS_LAST ? cell.image * out_pixels * table.channels + cell.channel
                          : cell.plane * out_pixels;
    Line line = {
        opaque(x + start),          opaque(grad), opaque(x_grad ? x_grad + start : nullptr),
        shared_weights + cell.line, table.lines,  CHANNELS_LAST ? table.channels : 1};
#pragma unroll 1
    for (unsigned step = cell.first; step < cell.end; step += table.lanes) {
        const int top = step / g.columns * ROWS + g.padding_y / STRIDE_Y;
        const int left = step % g.columns + g.padding_x / STRIDE_X;
#pragma unroll
        for (int phase_y = 0; phase_y < STRIDE_Y; ++phase_y) {
#pragma unroll
            for (int phase_x = 0; phase_x < STRIDE_X; ++phase_x) {
                line.differentiate(top, left, phase_y, phase_x, g);
            }
        }
    }
    if (!WEIGHT_GRAD) return;

    const long long row = static_cast<long long>(cell.image) * table.parts + cell.part;
    FilterRow* filters = reinterpret_cast<FilterRow*>(partials) +
                         (row * table.channels + cell.channel) * FILTER_HEIGHT;
#pragma unroll
    for (int dy = 0; dy < FILTER_HEIGHT; ++dy) {
        merge_lanes(line.sums[dy], table, cell);
#pragma unroll
        for (int c = 0; c < RUN; ++c) {
            if (cell.exists && cell.lane == 0) filters[c * FILTER_HEIGHT + dy] = line.sums[dy][c];
        }
    }
}
