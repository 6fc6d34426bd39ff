// A depthwise convolution with its norm: each channel has a filter of its own, and sees no other.
// There is no matrix product in that, and few operations for each byte, so it runs on CUDA cores.
//
//   x           [images, channels, height, width], in the output's layout
//   weight      [channels, FILTER_HEIGHT, FILTER_WIDTH]
//   raw, y      [images, channels, out height, out width], before and after the norm
//   statistics  [planes] of (mean, variance), or null
//
// Blocks share the work as table.cuh says. A thread's step is a column of ROWS outputs, which
// share most of their inputs. Its neighbours read the columns beside it, through the L1 cache.
// Where channels come in short vectors, it has the registers to take several COLUMNS itself.
//
// A block that has whole planes measures them, and normalises what it stored while that is still in
// the cache. With more parts to a plane this is a first pass, and y is null.
#include "conv/opaque.cuh"
#include "conv/padding.cuh"
#include "conv/partial.cuh"
#include "conv/table.cuh"

#ifndef FILTER_HEIGHT
#define FILTER_HEIGHT 3
#define FILTER_WIDTH 3
#define STRIDE_Y 1
#define STRIDE_X 1
#define DILATION_Y 1
#define DILATION_X 1
#define ROWS 4
#define COLUMNS 1
#define MIN_BLOCKS 2
#define MEASURES 1  // 0: the norm is a batch norm
#endif

static_assert(RUN == LINE_CHANNELS, "in a plane, a thread takes one column");
constexpr int TAPS = FILTER_HEIGHT * FILTER_WIDTH;
constexpr int SPAN = (ROWS - 1) * STRIDE_Y + (FILTER_HEIGHT - 1) * DILATION_Y + 1;  // input rows
constexpr int BREADTH = (COLUMNS - 1) * STRIDE_X + (FILTER_WIDTH - 1) * DILATION_X + 1;
// One column of outputs shares nothing along x, so its loop need not be unrolled.
constexpr int INPUT_STEP = COLUMNS > 1 ? 1 : DILATION_X;
constexpr int UNROLLED = COLUMNS > 1 || FILTER_WIDTH* SPAN <= 30 ? BREADTH : 1;

// ops/conv/depthwise.py fills it in.
struct Geometry {
    int height, width, out_height, out_width;
    int padding_y, padding_x;
};

using Weights = Pack<float, RUN>;
using Column = float[ROWS][RUN];

// A vector as plain words. After a load behind a condition, the compiler would at once unpack
// 16-bit values, and so wait for each load before it started the next.
struct alignas(sizeof(Vector) < 4 ? 4 : sizeof(Vector)) Words {
    unsigned words[(sizeof(Vector) + 3) / 4];
};

__device__ __forceinline__ void load_words(Words& to, const Element* from) {
    if constexpr (sizeof(Vector) == 2) {
        to.words[0] = *reinterpret_cast<const unsigned short*>(from);
    } else {
        to = *reinterpret_cast<const Words*>(from);
    }
}

__device__ __forceinline__ float value_of(const Words& loaded, int c) {
    return to_float(reinterpret_cast<const Element*>(loaded.words)[c]);
}

// What one column of the filter adds to one column of outputs.
__device__ __forceinline__ void add_taps(Column& acc, const Words (&inputs)[SPAN],
                                         const Weights* weights, const Table& table) {
#pragma unroll
    for (int dy = 0; dy < FILTER_HEIGHT; ++dy) {
        const Weights tap = weights[dy * FILTER_WIDTH * table.lines];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const Words& input = inputs[r * STRIDE_Y + dy * DILATION_Y];
#pragma unroll
            for (int c = 0; c < RUN; ++c) acc[r][c] += tap.values[c] * value_of(input, c);
        }
    }
}

// `weights` has the thread's line's first tap, and the others `lines` apart.
__device__ __forceinline__ void convolve(Column (&acc)[COLUMNS], const Element* line,
                                         const Weights* weights, int top, int column,
                                         const Geometry& g, const Table& table) {
    const int pixel_stride = CHANNELS_LAST ? table.channels : 1;
    int row_starts[SPAN];
#pragma unroll
    for (int row = 0; row < SPAN; ++row) {
        const int y = source_of(top * STRIDE_Y - g.padding_y + row, g.height);
        row_starts[row] = y < 0 ? -1 : y * g.width * pixel_stride;
    }
#pragma unroll UNROLLED
    for (int across = 0; across < BREADTH; across += INPUT_STEP) {
        const int x = source_of(column * STRIDE_X - g.padding_x + across, g.width);
        const Element* first = opaque(line + x * pixel_stride);
        Words inputs[SPAN] = {};
#pragma unroll
        for (int row = 0; row < SPAN; ++row) {
            if ((x | row_starts[row]) >= 0) load_words(inputs[row], first + row_starts[row]);
        }
#pragma unroll
        for (int n = 0; n < COLUMNS; ++n) {
            const int from_left = across - n * STRIDE_X, dx = from_left / DILATION_X;
            if (COLUMNS > 1 && (from_left < 0 || from_left % DILATION_X || dx >= FILTER_WIDTH))
                continue;
            add_taps(acc[n], inputs, weights + dx * table.lines, table);
        }
    }
}

// A thread's moments, as sums of distances from its first output: those do not cancel.
struct Measurer {
    float count = 0.0f, pivots[RUN] = {}, sums[RUN] = {}, squares[RUN] = {};

    __device__ __forceinline__ void add(const Column& acc, int rows) {
#pragma unroll
        for (int c = 0; c < RUN; ++c) {
            if (count == 0.0f) pivots[c] = acc[0][c];
#pragma unroll
            for (int r = 0; r < ROWS; ++r) {
                const float distance = acc[r][c] - pivots[c];
                if (r < rows) sums[c] += distance, squares[c] += distance * distance;
            }
        }
        count += rows;
    }

    __device__ __forceinline__ Moments moments(int c) const {
        const float offset = per_value(sums[c], count);
        return {count, pivots[c] + offset, squares[c] - sums[c] * offset};
    }
};

// Stores a column's first `rows` outputs. A batch norm is applied on the way.
__device__ __forceinline__ void store_column(const Column& acc, const Norms& norms,
                                             const Element* residual, Element* to, int row_stride,
                                             int rows, bool relu) {
    Vector vectors[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        if (HAS_RESIDUAL && !MEASURES) {
            vectors[r] = load_pack<RUN>(residual + min(r, rows - 1) * row_stride);
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
#pragma unroll
        for (int c = 0; c < RUN; ++c) {
            Element& value = vectors[r].values[c];
            value = MEASURES ? from_float<Element>(acc[r][c])
                             : finished(norms[c](acc[r][c], value), relu ? 0.0f : -INFINITY);
        }
        if (r < rows) store_pack(to + r * row_stride, vectors[r]);
    }
}

// The launch provides TAPS * lines of Weights in dynamic shared memory.
__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    depthwise(const Element* x, const Element* weight, const Element* bias,
              const Affine* running_mean, const Affine* running_variance, const Affine* gamma,
              const Affine* beta, const Element* residual, Element* raw, Element* y,
              float2* statistics, char* scratch, float eps, int relu, const Geometry g,
              const Table table) {
    extern __shared__ Weights shared_weights[];
    Cell cell(table, blockIdx.x);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Norms norms;
    if (cell.exists) {
#pragma unroll
        for (int c = 0; c < RUN; ++c) {
            const int channel = cell.channel + c;
            norms[c].load(gamma, beta, channel);
            if (MEASURES) continue;
            const float mean =
                to_float(running_mean[channel]) - (bias ? to_float(bias[channel]) : 0);
            norms[c].set({mean, to_float(running_variance[channel])}, eps);
        }
        for (int tap = cell.lane; tap < TAPS; tap += table.lanes) {
#pragma unroll
            for (int c = 0; c < RUN; ++c) {
                shared_weights[tap * table.lines + cell.line].values[c] =
                    to_float(weight[static_cast<long long>(cell.channel + c) * TAPS + tap]);
            }
        }
    }
    __syncthreads();  // every tap is there before the line's other lanes read it

    const long long in_pixels = g.height * g.width;
    x += CHANNELS_LAST ? cell.image * in_pixels * table.channels + cell.channel
                       : cell.plane * in_pixels;
    const int row_stride = g.out_width * (CHANNELS_LAST ? table.channels : 1);
    const int steps_across = (g.out_width + COLUMNS - 1) / COLUMNS;
    Measurer measurer;
#pragma unroll 1
    for (unsigned step = cell.first; step < cell.end; step += table.lanes) {
        const int top = step / steps_across * ROWS, left = step % steps_across * COLUMNS;
        const int rows = min(ROWS, g.out_height - top);
        Column acc[COLUMNS] = {};
        convolve(acc, x, shared_weights + cell.line, top, left, g, table);
#pragma unroll
        for (int n = 0; n < COLUMNS; ++n) {
            if (n > 0 && left + n >= g.out_width) break;
            const long long offset = cell.offset(table, top * g.out_width + left + n);
            if (MEASURES) measurer.add(acc[n], rows);
            store_column(acc[n], norms, residual + offset, opaque((MEASURES ? raw : y) + offset),
                         row_stride, rows, relu);
        }
    }
    if (!MEASURES) return;

    Moments mine[RUN];
#pragma unroll
    for (int c = 0; c < RUN; ++c) mine[c] = measurer.moments(c);
    merge_lanes(mine, table, cell);  // its barriers also let a lane read what the others stored
    if (!cell.exists) return;
#pragma unroll
    for (int c = 0; c < RUN; ++c) {
        const float2 plane = {mine[c].mean, variance(mine[c])};
        norms[c].set(plane, eps);
        if (cell.lane > 0) continue;
        if (!y) {
            const long long slot = (cell.plane + c) * table.parts + cell.part;
            reinterpret_cast<Partial*>(scratch)[slot] = partial_of(mine[c]);
        } else if (statistics) {
            statistics[cell.plane + c] = plane;
        }
    }
    cell.end = table.pixels;  // from here on a step is a pixel
    if (y) normalize<8>(raw, residual, y, norms, relu, table, cell);
}
