// A block's way through its tiles. The next patch waits in registers while this one is multiplied,
// so x may have any strides and any number of channels, and needs no packed copy.
#pragma once

#include "conv/opaque.cuh"
#include "conv/padding.cuh"
#include "conv/thin/tile.cuh"

struct Shared {
    // A step has the first words of its four pieces, then their second ones: ldmatrix then gives
    // lane t piece t. The 16 bytes more keep its rows in different banks.
    alignas(16) unsigned weights[16 * A_FRAGMENTS][8 * STEPS + 4];
    int offsets[4 * STEPS];  // of a piece of k, from its output's first
    alignas(16) Piece patch[PATCH_ROWS * PATCH_COLUMNS * PITCH];
};

// PIECES pieces on their way from global memory. Values that are loaded one by one stay apart until
// they are needed, for the instruction that packed them would wait for memory.
template <int PIECES, bool AS_VECTOR>
struct Loading {
    static constexpr int IN_REGISTER = AS_VECTOR ? 4 / sizeof(Element) : 1;
    Pack<unsigned, PIECES * PIECE_VALUES / IN_REGISTER> bits;

    // `first` is the value of `channel`. Channels past the last give zeros.
    __device__ __forceinline__ void start(const Element* first, int channel, int channel_stride,
                                          bool exists) {
        bits = {};
        if constexpr (AS_VECTOR) {
            if (exists) bits = *reinterpret_cast<const decltype(bits)*>(first);
        } else {
#pragma unroll
            for (int c = 0; c < min(PIECES * PIECE_VALUES, IN_CHANNELS); ++c) {
                const void* from = first + c * channel_stride;
                const bool is_past = c >= (IN_CHANNELS - 1) % (PIECES * PIECE_VALUES) + 1 &&
                                     channel + c >= IN_CHANNELS;
                if (!exists || is_past) continue;
                bits.values[c] = sizeof(Element) == 4 ? *static_cast<const unsigned*>(from)
                                                      : *static_cast<const unsigned short*>(from);
            }
        }
    }

    __device__ __forceinline__ Pack<unsigned, 2 * PIECES> words() const {
        Pack<unsigned, 2 * PIECES> result;
#pragma unroll
        for (int i = 0; i < 2 * PIECES; ++i) {
#if __CUDA_ARCH__ >= 800
            if constexpr (sizeof(Element) == 4) {
                result.values[i] = round_to_tf32(__uint_as_float(bits.values[i]));
            }
#endif
            if constexpr (sizeof(Element) == 2) {
                result.values[i] =
                    AS_VECTOR ? bits.values[i]
                              : __byte_perm(bits.values[2 * i], bits.values[2 * i + 1], 0x5410);
            }
        }
        return result;
    }
};

// Zeros fill the last step, and the rows of channels that do not exist.
__device__ __forceinline__ void stage_weights(Shared& shared, const Element* weight,
                                              const Problem& p, const Share& share) {
    constexpr int ROW = 4 * STEPS, ALL = 16 * A_FRAGMENTS * ROW;
    constexpr int EACH = (ALL + THREADS - 1) / THREADS, BATCHES = (EACH + 7) / 8;
    constexpr int BATCH = (EACH + BATCHES - 1) / BATCHES;  // loads that wait for memory together
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < ALL; first += BATCH * THREADS) {
        Loading<1, false> batch[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            const unsigned row = (first + i * THREADS) / ROW, k = (first + i * THREADS) % ROW;
            const int channel = channel_of(row / 8, row % 8), tap = k / PIXEL_PIECES;
            const int in_channel = k % PIXEL_PIECES * PIECE_VALUES;
            const unsigned offset =
                (share.channel + channel) * p.filter_stride + tap / FILTER_WIDTH * p.tap_y_stride +
                tap % FILTER_WIDTH * p.tap_x_stride + in_channel * p.tap_channel_stride;
            batch[i].start(weight + offset, in_channel, p.tap_channel_stride,
                           k < FILTER_PIECES && channel < share.channels);
        }
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            const unsigned row = (first + i * THREADS) / ROW, k = (first + i * THREADS) % ROW;
            if (first + i * THREADS >= ALL) break;
            const auto piece = batch[i].words();
            shared.weights[row][k / 4 * 8 + k % 4] = piece.values[0];
            shared.weights[row][k / 4 * 8 + k % 4 + 4] = piece.values[1];
        }
    }
    for (unsigned k = threadIdx.x; k < ROW; k += THREADS) {
        const unsigned piece = min(k, FILTER_PIECES - 1), tap = piece / PIXEL_PIECES;
        const int y = tap / FILTER_WIDTH * DILATION_Y, x = tap % FILTER_WIDTH * DILATION_X;
        shared.offsets[k] = (y * PATCH_COLUMNS + x) * PITCH + piece % PIXEL_PIECES;
    }
}

// A thread's part of a patch, in units of one piece or two.
struct Patch {
    static constexpr bool ALONG_CHANNELS = CHANNELS_LAST || READS_VECTORS;  // adjacent in x
    static constexpr int UNIT = PIXEL_PIECES % 2 || PITCH % 2 ? 1 : 2;
    static constexpr int PIXEL_UNITS = PIXEL_PIECES / UNIT, PIXELS = PATCH_ROWS * PATCH_COLUMNS;
    static constexpr int ALL = PIXELS * PIXEL_UNITS, EACH = (ALL + THREADS - 1) / THREADS;
    Loading<UNIT, READS_VECTORS> units[EACH];

    // Calls visit(i, pixel, piece) for each. Neighbouring threads take neighbours in memory.
    template <typename Visit>
    static __device__ __forceinline__ void for_each_unit(Visit visit) {
#pragma unroll
        for (int i = 0; i < EACH; ++i) {
            __builtin_assume(threadIdx.x < THREADS);
            const unsigned unit = i * THREADS + threadIdx.x;
            if (unit >= ALL) break;
            visit(i, ALONG_CHANNELS ? unit / PIXEL_UNITS : unit % PIXELS,
                  (ALONG_CHANNELS ? unit % PIXEL_UNITS : unit / PIXELS) * UNIT);
        }
    }

    __device__ __forceinline__ void start_loading(const Element* image, const Problem& p,
                                                  Pixel tile) {
        const int top = tile.y * STRIDE_Y - p.padding_y, left = tile.x * STRIDE_X - p.padding_x;
        for_each_unit([&](int i, unsigned pixel, int piece) {
            const unsigned y = unpadded(top + pixel / PATCH_COLUMNS, p.height);
            const unsigned x = unpadded(left + pixel % PATCH_COLUMNS, p.width);
            const int channel = piece * PIECE_VALUES;
            const int stride = ALONG_CHANNELS ? 1 : p.channel_stride;
            const unsigned offset = y * p.y_stride + x * p.x_stride + channel * stride;
            units[i].start(image + offset, channel, stride, y < p.height && x < p.width);
        });
    }

    __device__ __forceinline__ void stage(Shared& shared) const {
        for_each_unit([&](int i, unsigned pixel, int piece) {
            store_pack(&shared.patch[pixel * PITCH + piece].x, units[i].words());
        });
    }
};

__device__ __forceinline__ int patch_offset(Pixel pixel) {
    return (pixel.y * STRIDE_Y * PATCH_COLUMNS + pixel.x * STRIDE_X) * PITCH;
}

template <typename T>
__device__ __forceinline__ void mma(float (&c)[4], const unsigned (&a)[4], Piece b) {
    mma_m16n8k16<T>(c, a, b.x, b.y);
}

#if __CUDA_ARCH__ >= 800
template <>
__device__ __forceinline__ void mma<float>(float (&c)[4], const unsigned (&a)[4], Piece b) {
    mma_m16n8k8_tf32(c, a, b.x, b.y);
}
#endif

__device__ __forceinline__ Accumulators multiply(const Shared& shared) {
    const int lane = threadIdx.x % WARP_SIZE;
    const Pixel first = in_tile(threadIdx.x / WARP_SIZE * WARP_PIXELS + pixel_of(lane / 4));
    Accumulators acc = {};
#pragma unroll(STEPS <= 16 ? STEPS : 4)
    for (int step = 0; step < STEPS; ++step) {
        const Piece* mine =
            shared.patch + patch_offset(first) + shared.offsets[4 * step + lane % 4];
        unsigned a[A_FRAGMENTS][4];
#pragma unroll
        for (int m = 0; m < A_FRAGMENTS; ++m) {
            ldmatrix_x4(a[m], &shared.weights[16 * m + lane % 16][8 * step + lane / 16 * 4]);
        }
#pragma unroll
        for (int n = 0; n < B_FRAGMENTS; ++n) {
            const Piece b = mine[patch_offset(in_tile(8 * n))];
#pragma unroll
            for (int m = 0; m < A_FRAGMENTS; ++m) mma<Element>(acc.fragments[m][n], a[m], b);
        }
    }
    return acc;
}

// Calls prepare() once the first loads are on their way, and then visit(acc, MyPixels)
// for each of the block's tiles.
template <bool BACKWARDS, typename Prepare, typename Visit>
__device__ __forceinline__ void for_each_tile(const Element* x, const Element* weight,
                                              const Problem& p, const Share& share, Prepare prepare,
                                              Visit visit) {
    extern __shared__ Shared shared_memory[];
    Shared& shared = shared_memory[0];
    const Element* image = opaque(x + share.image * p.image_stride);
    const auto nth = [&](int n) { return tile_at(p, share, BACKWARDS ? share.tiles - 1 - n : n); };
    Patch patch;
    patch.start_loading(image, p, nth(0));
    stage_weights(shared, weight, p, share);
    prepare();
#pragma unroll 1
    for (int n = 0; n < share.tiles; ++n) {
        patch.stage(shared);
        __syncthreads();  // the patch is whole before anyone reads it
        if (n + 1 < share.tiles) patch.start_loading(image, p, nth(n + 1));
        Accumulators acc = multiply(shared);
        visit(acc, MyPixels(nth(n), p));
        __syncthreads();  // everyone has read the patch before the next replaces it
    }
}
