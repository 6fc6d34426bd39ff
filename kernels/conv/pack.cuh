// The main loop wants each pixel's channels side by side, in whole aligned chunks. An operand that
// is stored any other way (NCHW, three channels, an odd view) is first copied into scratch as
// [outer, group, y, x, channel], with zeros after each pixel's last channel.
#pragma once

#include "common/mma.cuh"
#include "conv/opaque.cuh"
#include "conv/tile.cuh"

// A value as the arithmetic should see it. Rounding a float to TF32 takes two instructions: packing
// spends them once, where the main loop would spend them every time that a warp reads the value.
template <typename T>
__device__ __forceinline__ T for_mma(T value) {
    return value;
}

#if TENSOR_CORES && __CUDA_ARCH__ >= 800
template <>
__device__ __forceinline__ float for_mma(float value) {
    return __uint_as_float(round_to_tf32(value));
}
#endif

// A warp takes 16 pixels and 8 chunks of each.
constexpr int PACK_PIXELS = 16;
constexpr int PACK_CHUNKS = 8;
constexpr int CHUNKS_ABREAST = WARP_SIZE / PACK_PIXELS;

__device__ __forceinline__ long long pixel_count(const Operand& operand) {
    return operand.outer * operand.groups * operand.height * operand.width;
}

// How many such pieces of work an operand makes.
__device__ __forceinline__ long long piece_count(const Operand& operand, int slabs) {
    if (operand.packed_at < 0) return 0;
    return (pixel_count(operand) + PACK_PIXELS - 1) / PACK_PIXELS * slabs;
}

// Where a pixel's first channel is, in elements.
__device__ __forceinline__ long long pixel_offset(const Operand& operand, long long pixel) {
    // Only the first division needs 64 bits, which take several times as long.
    const unsigned slice_pixels = operand.height * operand.width;
    const unsigned slice = pixel / slice_pixels, place = pixel % slice_pixels;
    return place % operand.width * operand.x_stride + place / operand.width * operand.y_stride +
           slice % operand.groups * operand.channels * operand.channel_stride +
           slice / operand.groups * operand.outer_stride;
}

// Lanes go along the pixels first, which is how NCHW is read, and then across two chunks, so that
// what they write fills whole 32-byte sectors.
__device__ __forceinline__ void pack_along_pixels(const Element* source, const Operand& operand,
                                                  long long first_pixel, int first_chunk,
                                                  char* scratch) {
    const int lane = threadIdx.x % WARP_SIZE;
    const long long pixel = first_pixel + lane % PACK_PIXELS;
    if (pixel >= pixel_count(operand)) return;
    source += pixel_offset(operand, pixel);
    first_chunk += lane / PACK_PIXELS;

    // All the loads come before the first store, so that they wait for memory together.
    constexpr int MINE = PACK_CHUNKS / CHUNKS_ABREAST;
    Pack<Element> chunks[MINE];
    source += first_chunk * CHUNK_VALUES * operand.channel_stride;
    const int channels = operand.channels - first_chunk * CHUNK_VALUES;
#pragma unroll
    for (int i = 0; i < MINE; ++i) {
#pragma unroll
        for (int v = 0; v < CHUNK_VALUES; ++v) {
            const bool exists = i * CHUNKS_ABREAST * CHUNK_VALUES + v < channels;
            chunks[i].values[v] = exists ? *source : from_float<Element>(0.0f);
            source = opaque(source + operand.channel_stride);
        }
        source += (CHUNKS_ABREAST - 1) * CHUNK_VALUES * operand.channel_stride;
    }
    auto* packed = reinterpret_cast<Pack<Element>*>(scratch + operand.packed_at);
#pragma unroll
    for (int i = 0; i < MINE; ++i) {
        const int chunk = first_chunk + i * CHUNKS_ABREAST;
#pragma unroll
        for (Element& value : chunks[i].values) value = for_mma(value);
        if (chunk < operand.pixel_chunks) packed[pixel * operand.pixel_chunks + chunk] = chunks[i];
    }
}

// Where a pixel's channels are neighbours already, the lanes go along them, with a word each.
__device__ __forceinline__ void pack_along_channels(const Element* source, const Operand& operand,
                                                    long long first_pixel, int first_chunk,
                                                    char* scratch) {
    constexpr int WORD_VALUES = 4 / sizeof(Element);
    using Word = Pack<Element, WORD_VALUES>;
    const int lane = threadIdx.x % WARP_SIZE, word = 4 * first_chunk + lane;
    const int pixels = min(pixel_count(operand) - first_pixel, 1LL * PACK_PIXELS);
    const long long mine = pixel_offset(operand, first_pixel + min(lane, pixels - 1));

    // With no condition on the loads, they wait for memory together.
    Word words[PACK_PIXELS];
#pragma unroll
    for (int i = 0; i < PACK_PIXELS; ++i) {
        const Element* first = source + __shfl_sync(ALL_LANES, mine, i);
#pragma unroll
        for (int v = 0; v < WORD_VALUES; ++v) {
            words[i].values[v] = first[min(word * WORD_VALUES + v, operand.channels - 1)];
        }
    }
    Word* packed = reinterpret_cast<Word*>(scratch + operand.packed_at) +
                   first_pixel * (4 * operand.pixel_chunks) + word;
#pragma unroll
    for (int i = 0; i < PACK_PIXELS; ++i) {
#pragma unroll
        for (int v = 0; v < WORD_VALUES; ++v) {
            const bool exists = word * WORD_VALUES + v < operand.channels;
            words[i].values[v] = exists ? for_mma(words[i].values[v]) : from_float<Element>(0.0f);
        }
        if (i < pixels && word < 4 * operand.pixel_chunks)
            packed[i * 4 * operand.pixel_chunks] = words[i];
    }
}

// An operand, and the memory that its `packed_at` counts from.
struct Packing {
    const Element* source;
    const Operand& operand;
    char* scratch;
};

// Packs whichever operands need it, with all the warps of a grid of any size. Without
// ALONG_CHANNELS, the lanes always go along the pixels.
template <bool ALONG_CHANNELS = false>
__device__ __forceinline__ void pack_operands(Packing x, Packing weight, int tap_chunks) {
    const int slabs = (tap_chunks + PACK_CHUNKS - 1) / PACK_CHUNKS;
    const long long input_pieces = piece_count(x.operand, slabs);
    const long long pieces = input_pieces + piece_count(weight.operand, slabs);
    const long long block_warps = blockDim.x / WARP_SIZE;

    for (long long piece = blockIdx.x * block_warps + threadIdx.x / WARP_SIZE; piece < pieces;
         piece += gridDim.x * block_warps) {
        const bool of_input = piece < input_pieces;
        const unsigned n = of_input ? piece : piece - input_pieces;
        const Element* source = of_input ? x.source : weight.source;
        const Operand& operand = of_input ? x.operand : weight.operand;
        char* scratch = of_input ? x.scratch : weight.scratch;
        const long long pixel = 1LL * (n / slabs) * PACK_PIXELS;
        const int chunk = n % slabs * PACK_CHUNKS;
        if (ALONG_CHANNELS && operand.channel_stride == 1) {
            pack_along_channels(source, operand, pixel, chunk, scratch);
        } else {
            pack_along_pixels(source, operand, pixel, chunk, scratch);
        }
    }
}

// Where the main loop reads an operand.
__device__ __forceinline__ const Chunk* chunks_of(const Element* source, const Operand& operand,
                                                  const char* scratch) {
    if (operand.packed_at < 0) return reinterpret_cast<const Chunk*>(source);
    return reinterpret_cast<const Chunk*>(scratch + operand.packed_at);
}
