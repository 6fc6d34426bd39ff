// im2col: writes out the KERNEL x KERNEL patch under each output pixel of a convolution, with zeros
// for the padding. A matrix product over the result is that convolution.
//
//   x [batch, channels, height, width]    for patches_of_planes
//     [batch, height, width, channels]    for patches_of_pixels
//   y [batch, channels, KERNEL, KERNEL, out_height, out_width]
//
// y is up to KERNEL^2 times larger than x, so the stores set the speed and are whole vectors.
// Patches overlap, and the caches serve the repeated reads. A thread takes one row of the window.
//
// Instance: patches_of_planes<__half, 8, 3, 1>
// Instance: patches_of_pixels<__half, 8, 3, 2, 4>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

struct Patches {
    int height, width, padding;
    FastDivmod vectors;  // in a row of y
    FastDivmod out_height;
};

// A thread writes a vector of neighbouring output pixels, for each column of the window. Those
// vectors are all cut from one span of a row of x, which it loads once.
template <typename T, int WIDTH, int KERNEL, int STRIDE>
__global__ void patches_of_planes(const T* x, Pack<T, WIDTH>* y, unsigned threads, Patches shape) {
    unsigned rest = blockIdx.x * blockDim.x + threadIdx.x;
    if (rest >= threads) return;
    const unsigned vector = shape.vectors.divmod(rest);
    const unsigned out_row = shape.out_height.divmod(rest);
    const int down = rest % KERNEL;
    const int64_t plane = rest / KERNEL;

    constexpr int SPAN = (WIDTH - 1) * STRIDE + KERNEL;
    const int row = static_cast<int>(out_row) * STRIDE + down - shape.padding;
    const int left = static_cast<int>(vector) * WIDTH * STRIDE - shape.padding;
    const int columns = row >= 0 && row < shape.height ? shape.width : 0;
    const int64_t first = (plane * shape.height + row) * shape.width + left;
    T span[SPAN];
#pragma unroll
    for (int i = 0; i < SPAN; ++i) {
        span[i] = left + i >= 0 && left + i < columns ? x[first + i] : from_float<T>(0.0f);
    }

    const int64_t plane_vectors = shape.out_height.value * shape.vectors.value;
    Pack<T, WIDTH>* to = y + rest * plane_vectors * KERNEL + out_row * shape.vectors.value + vector;
#pragma unroll
    for (int across = 0; across < KERNEL; ++across) {
        Pack<T, WIDTH> cut;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) cut.values[i] = span[i * STRIDE + across];
        to[across * plane_vectors] = cut;
    }
}

// Channels-last, x's vectors run over channels while y's run over pixels. So a thread's span is of
// whole vectors of channels, and it transposes them in its registers, with no shared memory.
//
// A warp is a tile of the same two dimensions. LANES neighbouring threads take neighbouring vectors
// of one pixel, which coalesces the loads. The other 32 / LANES run along a row, for the stores.
// `groups` is how many times LANES vectors go into a pixel.
template <typename T, int WIDTH, int KERNEL, int STRIDE, int LANES>
__global__ void patches_of_pixels(const Pack<T>* x, Pack<T, WIDTH>* y, unsigned threads,
                                  Patches shape, FastDivmod groups) {
    unsigned rest = blockIdx.x * blockDim.x + threadIdx.x;
    if (rest >= threads) return;
    const unsigned lane = rest % LANES;
    rest /= LANES;
    const unsigned vector = shape.vectors.divmod(rest);
    const unsigned out_row = shape.out_height.divmod(rest);
    const int down = rest % KERNEL;
    rest /= KERNEL;
    const unsigned channel_vector = groups.divmod(rest) * LANES + lane;
    const int64_t image = rest;
    const int64_t pixel_vectors = groups.value * LANES;

    constexpr int SPAN = (WIDTH - 1) * STRIDE + KERNEL;
    const int row = static_cast<int>(out_row) * STRIDE + down - shape.padding;
    const int left = static_cast<int>(vector) * WIDTH * STRIDE - shape.padding;
    const int columns = row >= 0 && row < shape.height ? shape.width : 0;
    const int64_t first_pixel = (image * shape.height + row) * shape.width + left;
    const int64_t first = first_pixel * pixel_vectors + channel_vector;
    Pack<T> span[SPAN] = {};
#pragma unroll
    for (int i = 0; i < SPAN; ++i) {
        if (left + i >= 0 && left + i < columns) span[i] = x[first + i * pixel_vectors];
    }

    constexpr int CHANNELS = sizeof(Pack<T>) / sizeof(T);
    const int64_t first_plane = (image * pixel_vectors + channel_vector) * CHANNELS;
    const int64_t plane_vectors = shape.out_height.value * shape.vectors.value;
    Pack<T, WIDTH>* to = y + (first_plane * KERNEL + down) * KERNEL * plane_vectors;
    to += out_row * shape.vectors.value + vector;
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) {
#pragma unroll
        for (int across = 0; across < KERNEL; ++across) {
            Pack<T, WIDTH> cut;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) cut.values[i] = span[i * STRIDE + across].values[c];
            to[(c * KERNEL * KERNEL + across) * plane_vectors] = cut;
        }
    }
}
