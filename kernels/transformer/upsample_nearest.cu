// Nearest-neighbour upsampling: every pixel becomes a square of SCALE x SCALE pixels.
//
//   upsample_planes   x [rows, width]            y [rows * SCALE, width * SCALE]
//   upsample_pixels   x [rows, width, channels]  y [rows * SCALE, width * SCALE, channels]
//
// The rows of all images, and of all planes, are simply stacked. A thread loads a little of x and
// stores every copy of it, so x is read once. It does that for VECTORS places, loads first.
//
// Instance: upsample_planes<float, 4, 2, 2>
// Instance: upsample_planes<__half, 8, 3, 2>
// Instance: upsample_pixels<__half, 8, 2, 2>
#include "common/vector.cuh"
#include "transformer/offsets.cuh"

// Outputs `first` to `first + WIDTH - 1` of a row.
template <int WIDTH, int SCALE, typename T>
__device__ __forceinline__ Pack<T, WIDTH> load_stretched(const T* row, unsigned first) {
    Pack<T, WIDTH> stretched;
    if constexpr (WIDTH % SCALE == 0) {
        const auto narrow = load_pack<WIDTH / SCALE>(row + first / SCALE);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) stretched.values[i] = narrow.values[i / SCALE];
    } else {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) stretched.values[i] = row[(first + i) / SCALE];
    }
    return stretched;
}

// Contiguous images. A thread takes a vector of an output row, and the same vector of the rows that
// repeat it. `vectors` counts those of x's rows once stretched, each of which has `row_vectors`.
template <typename T, int WIDTH, int SCALE, int VECTORS>
__global__ void upsample_planes(const T* x, T* y, unsigned vectors, FastDivmod row_vectors,
                                int width) {
    Pack<T, WIDTH> held[VECTORS];
    int64_t corners[VECTORS];
    const int64_t y_row = static_cast<int64_t>(width) * SCALE;
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        unsigned row = vector_index<VECTORS>(v);
        if (row >= vectors) break;
        const unsigned first = row_vectors.divmod(row) * WIDTH;
        held[v] = load_stretched<WIDTH, SCALE>(x + static_cast<int64_t>(row) * width, first);
        corners[v] = row * y_row * SCALE + first;
    }
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        if (vector_index<VECTORS>(v) >= vectors) break;
        for (int down = 0; down < SCALE; ++down) store_pack(y + corners[v] + down * y_row, held[v]);
    }
}

// Channels-last images. A thread takes a vector of one pixel's channels, and `corners` finds
// the first copy of each vector in y.
template <typename T, int WIDTH, int SCALE, int VECTORS>
__global__ void upsample_pixels(const Pack<T, WIDTH>* x, T* y, unsigned vectors,
                                OffsetCalculator<3> corners, int channels, int64_t y_row) {
    Pack<T, WIDTH> held[VECTORS];
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        if (vector_index<VECTORS>(v) < vectors) held[v] = x[vector_index<VECTORS>(v)];
    }
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        if (vector_index<VECTORS>(v) >= vectors) break;
        T* corner = y + corners.offset(vector_index<VECTORS>(v));
        for (int down = 0; down < SCALE; ++down) {
            for (int across = 0; across < SCALE; ++across) {
                store_pack(corner + down * y_row + across * channels, held[v]);
            }
        }
    }
}
