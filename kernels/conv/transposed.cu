// Lets the forward kernels compute the input's gradient, which is a *transposed convolution*.
// Along either axis, a tap joins output o to the padded coordinate p = o * stride + tap * dilation
// of x. With a stride of 1, x_grad is grad convolved with the weight, once flip_weight has reversed
// its taps and swapped its input and output channels.
//
// Otherwise, write tap = a + j * folds, where the stride divides `folds`, or there is only j = 0.
// Each a makes output channels of its own, in a convolution that again has a stride of 1:
//
//   partial[a][i] = sum over j of weight[a + j * folds] * grad[i - j * folds * dilation / stride]
//   x_grad[p]     = sum over a of partial[a][(p - a * dilation) / stride], where that divides
//
// No axis has both a stride and a dilation.
//
// `fold` takes the second sum. It undoes what unfold.cu does, and for the same reason: with very
// few channels, folding all the filter's columns gives the tensor cores more to work on.
//
//   weight   [out channels, channels, filter height, filter width], with any strides
//   flipped  [a along y, a along x, channels; j along y, j along x; out channels]
//   partial  [images; a along y, a along x, channels; i along y, i along x], in x_grad's layout
#include "common/dependent_launch.cuh"
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

#ifndef ELEMENT
#define ELEMENT __half
#define CHANNELS_LAST 1
#define RUN 1   // neighbours in memory that a thread stores with one instruction
#define RUNS 3  // of them, for a thread of `fold`
#define FOLDS_Y 2
#define FOLDS_X 7
#define STRIDE_Y 2
#define STRIDE_X 2
#endif

using Element = ELEMENT;
using Vector = Pack<Element, RUN>;

// ops/conv/transposed.py fills these in.
struct Flipping {
    int out_stride, channel_stride, y_stride, x_stride;  // the weight's, in elements
    int out_channels, channels, filter_height, filter_width;
    int partial_channels, height, width;  // the result's. Zeros fill what the weight does not
};

struct Folding {
    FastDivmod lines, height, width;  // x_grad's. A line is one thread's channels
    int partial_channels, partial_height, partial_width;
    int padding_y, padding_x, dilation_y, dilation_x;
    unsigned threads;
};

// A thread gathers a vector of out channels. Pairs of lanes fill a 32-byte sector, and neighbouring
// pairs read neighbours in the weight. `zeros` stands in for a batch norm's statistics.
__global__ void flip_weight(const Element* weight, Element* flipped, float* zeros,
                            const Flipping f) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, taps = f.height * f.width;
    const unsigned rows = f.partial_channels * taps, row = thread / 2 % rows;
    const int out = (thread / 2 / rows * 2 + thread % 2) * RUN;
    const unsigned partial = f.channel_stride == 1 ? row % f.partial_channels : row / taps;
    const unsigned j = f.channel_stride == 1 ? row / f.partial_channels : row % taps;
    const unsigned a = partial / f.channels, channel = partial % f.channels;
    const int y = a / FOLDS_X + (f.height - 1 - j / f.width) * FOLDS_Y;
    const int x = a % FOLDS_X + (f.width - 1 - j % f.width) * FOLDS_X;
    wait_for_earlier_kernels();
    let_next_kernel_start();
    if (thread < f.partial_channels) zeros[thread] = 0.0f;
    if (out >= f.out_channels) return;

    Vector vector = {};
    if (a < FOLDS_Y * FOLDS_X && y < f.filter_height && x < f.filter_width) {
        weight += channel * f.channel_stride + y * f.y_stride + x * f.x_stride;
#pragma unroll
        for (int n = 0; n < RUN; ++n) vector.values[n] = weight[(out + n) * f.out_stride];
    }
    store_global(flipped + (partial * taps + j) * f.out_channels + out, vector);
}

// Along one axis: the n-th of the values of a that reach a padded coordinate, and its i.
template <unsigned STRIDE, unsigned FOLDS>
struct Term {
    static constexpr int COUNT = (FOLDS + STRIDE - 1) / STRIDE;
    unsigned a, i;
    bool exists;

    __device__ __forceinline__ Term(unsigned coordinate, int n, int dilation, unsigned size)
        : a(coordinate % STRIDE + n * STRIDE),
          i(coordinate / STRIDE - n * dilation),  // huge if it would be negative
          exists(a < FOLDS && i < size) {}
};

// A thread takes one pixel of x_grad, and RUNS runs of its channels.
__global__ void fold(const Element* partial, Element* x_grad, const Folding f) {
    using Row = Term<STRIDE_Y, FOLDS_Y>;
    using Column = Term<STRIDE_X, FOLDS_X>;
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned image = thread, line = CHANNELS_LAST ? f.lines.divmod(image) : 0;
    const unsigned column = f.width.divmod(image), row = f.height.divmod(image);
    if (!CHANNELS_LAST) line = f.lines.divmod(image);
    const int channel = line * RUNS * RUN, channels = f.lines.value * RUNS * RUN;
    const int pixels = f.partial_height * f.partial_width;
    const int channel_stride = CHANNELS_LAST ? 1 : pixels;
    const int pixel_stride = CHANNELS_LAST ? f.partial_channels : 1;
    wait_for_earlier_kernels();
    let_next_kernel_start();
    if (thread >= f.threads) return;

    partial += image * f.partial_channels * pixels;
    float sums[RUNS][RUN] = {};
#pragma unroll
    for (int n = 0; n < Row::COUNT * Column::COUNT; ++n) {
        const Row y(row + f.padding_y, n / Column::COUNT, f.dilation_y, f.partial_height);
        const Column x(column + f.padding_x, n % Column::COUNT, f.dilation_x, f.partial_width);
        const bool exists = y.exists && x.exists;
        const unsigned at = (y.i * f.partial_width + x.i) * pixel_stride +
                            ((y.a * FOLDS_X + x.a) * channels + channel) * channel_stride;
#pragma unroll
        for (int r = 0; r < RUNS; ++r) {
            // With no condition on the loads, they wait for memory together.
            const Vector term =
                load_pack<RUN>(partial + (exists ? at : 0) + r * RUN * channel_stride);
#pragma unroll
            for (int c = 0; c < RUN; ++c) sums[r][c] += exists ? to_float(term.values[c]) : 0.0f;
        }
    }

    const unsigned plane = f.height.value * f.width.value, pixel = row * f.width.value + column;
#pragma unroll
    for (int r = 0; r < RUNS; ++r) {
        Vector result;
#pragma unroll
        for (int c = 0; c < RUN; ++c) result.values[c] = from_float<Element>(sums[r][c]);
        const unsigned place = CHANNELS_LAST ? (thread * RUNS + r) * RUN
                                             : (image * channels + channel + r) * plane + pixel;
        store_global(x_grad + place, result);
    }
}
