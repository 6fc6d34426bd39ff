// Nearest-neighbour upsampling: every pixel becomes a square of SCALE x SCALE pixels.
//
//   upsample_planes   x [rows, width]            y [rows * SCALE, width * SCALE]
//   upsample_pixels   x [rows, width, channels]  y [rows * SCALE, width * SCALE, channels]
//
// The rows of all images, and of all planes, are simply stacked. A thread loads a little of x and
// stores every copy of it, so x is read once. It does that for PACKS places, loads first.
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

// Contiguous images. A thread takes a pack of an output row, and the same pack of the rows that
// repeat it. `packs` counts those of x's rows once stretched, each of which has `row_packs`.
template <typename T, int WIDTH, int SCALE, int PACKS>
__global__ void upsample_planes(const T* x, T* y, unsigned packs, Divisor row_packs, int width) {
    Pack<T, WIDTH> held[PACKS];
    int64_t corners[PACKS];
    const int64_t y_row = static_cast<int64_t>(width) * SCALE;
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        unsigned row = pack_number<PACKS>(p);
        if (row >= packs) break;
        const unsigned first = row_packs.peel(row) * WIDTH;
        held[p] = load_stretched<WIDTH, SCALE>(x + static_cast<int64_t>(row) * width, first);
        corners[p] = row * y_row * SCALE + first;
    }
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        if (pack_number<PACKS>(p) >= packs) break;
        for (int down = 0; down < SCALE; ++down) store_pack(y + corners[p] + down * y_row, held[p]);
    }
}

// Channels-last images. A thread takes a pack of one pixel's channels, and `corners` walks over
// the first copy of each pack in y.
template <typename T, int WIDTH, int SCALE, int PACKS>
__global__ void upsample_pixels(const Pack<T, WIDTH>* x, T* y, unsigned packs, Walk<3> corners,
                                int channels, int64_t y_row) {
    Pack<T, WIDTH> held[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        if (pack_number<PACKS>(p) < packs) held[p] = x[pack_number<PACKS>(p)];
    }
#pragma unroll
    for (int p = 0; p < PACKS; ++p) {
        if (pack_number<PACKS>(p) >= packs) break;
        T* corner = y + corners.offset(pack_number<PACKS>(p));
        for (int down = 0; down < SCALE; ++down) {
            for (int across = 0; across < SCALE; ++across) {
                store_pack(corner + down * y_row + across * channels, held[p]);
            }
        }
    }
}
