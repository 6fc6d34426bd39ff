// im2col: writes out the KERNEL x KERNEL patch under each output pixel of a convolution, with zeros
// for the padding. A matrix product over the result is that convolution.
//
//   x [planes, height, width]
//   y [planes, KERNEL, KERNEL, out_height, out_width]
//
// y is up to KERNEL^2 times larger than x, so the stores set the speed and are whole packs. Patches
// overlap, and the caches serve the repeated reads. A thread takes one row of the window.
//
// Instance: patches_of_planes<__half, 8, 3, 1>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

struct Patches {
    int height, width, padding;
    Divisor packs;  // in a row of y
    Divisor out_height;
};

// A thread writes a pack of neighbouring output pixels, for each column of the window. Those packs
// are all cut from one span of a row of x, which it loads once.
template <typename T, int WIDTH, int KERNEL, int STRIDE>
__global__ void patches_of_planes(const T* x, Pack<T, WIDTH>* y, unsigned threads, Patches shape) {
    unsigned rest = blockIdx.x * blockDim.x + threadIdx.x;
    if (rest >= threads) return;
    const unsigned pack = shape.packs.peel(rest);
    const unsigned out_row = shape.out_height.peel(rest);
    const int down = rest % KERNEL;
    const int64_t plane = rest / KERNEL;

    constexpr int SPAN = (WIDTH - 1) * STRIDE + KERNEL;
    const int row = static_cast<int>(out_row) * STRIDE + down - shape.padding;
    const int left = static_cast<int>(pack) * WIDTH * STRIDE - shape.padding;
    const int columns = row >= 0 && row < shape.height ? shape.width : 0;
    const int64_t first = (plane * shape.height + row) * shape.width + left;
    T span[SPAN];
#pragma unroll
    for (int i = 0; i < SPAN; ++i) {
        span[i] = left + i >= 0 && left + i < columns ? x[first + i] : from_float<T>(0.0f);
    }

    const int64_t plane_packs = shape.out_height.value * shape.packs.value;
    Pack<T, WIDTH>* to = y + rest * plane_packs * KERNEL + out_row * shape.packs.value + pack;
#pragma unroll
    for (int across = 0; across < KERNEL; ++across) {
        Pack<T, WIDTH> cut;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) cut.values[i] = span[i * STRIDE + across];
        to[across * plane_packs] = cut;
    }
}
