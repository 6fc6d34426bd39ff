// One block's share of a channels_last tensor: a *slab* of neighbouring channels, in a run of rows.
//
// A row is a pixel. But a pixel of 3 channels holds no whole vector, so where one slab has all the
// channels, a row may *fold* several pixels together: 8 of those make 3 vectors of 8 values.
//
// channels_last.cu goes two steps further, and the other kernels do not. Rows are counted through
// the whole tensor, so an image may start or end within one: its pixels there are *loose*, and in
// no tile's rows. And a folded row may be cut into slabs as if it were one pixel with several
// `copies` of each channel. Whatever the number of channels, each slab then starts on a sector.
//
// The block's threads are arranged in two ways. To move data they are a table, with a column for
// each vector of the slab, whose rows take turns at the tensor's. So a thread keeps to its WIDTH
// channels. To merge what they found they are subwarps, one for each channel of the slab.
#pragma once

#include <cstdint>

#include "common/words.cuh"
#include "transformer/offsets.cuh"

constexpr int TILE_THREADS = 256;   // the most
constexpr int RESIDENT_BLOCKS = 3;  // caps the registers, so that this many share an SM

// ops/instance_norm/tiles.py fills this in.
struct Tiling {
    int64_t pixels;   // of an image
    int fold_bits;    // a row has 2 ** fold_bits pixels
    int part_rows;    // a tile's, except for the last of its image
    int row_vectors;  // from one row of the tensor to the next
    int channels;
    int copies;   // 1, or a row's pixels
    int entries;  // how many places in the table hold each channel
    int lanes;    // in a subwarp
    FastDivmod slab, slabs, parts;
    FastDivmod columns, rows;  // of the table

    __device__ __forceinline__ int shares() const {
        return parts.value * copies;
    }

    // An image's whole rows are those from first_row up to end_row.
    __device__ __forceinline__ int64_t first_row(int64_t image) const {
        return (image * pixels + (1 << fold_bits) - 1) >> fold_bits;
    }

    __device__ __forceinline__ int64_t end_row(int64_t image) const {
        return (image + 1) * pixels >> fold_bits;
    }

    // Tiles are numbered part by part, then slab by slab. Where no cluster needs that order, it is
    // better for neighbouring blocks to take neighbouring slabs: together they read whole pixels.
    __device__ __forceinline__ unsigned slabs_first(unsigned block) const {
        const unsigned slab_number = slabs.divmod(block), part = parts.divmod(block);
        return (block * slabs.value + slab_number) * parts.value + part;
    }
};

// A thread asks for BATCH vectors before it uses the first.
template <typename T, int WIDTH, int BATCH>
struct Tile {
    using Vector = Pack<T, WIDTH>;
    struct Batch {
        Words<T, WIDTH> vectors[BATCH];
    };

    Tiling tiling;
    int64_t image;
    int part;
    int first_channel;
    int first_copy;
    int slab_channels;  // fewer in the last slab

    int first_slot;         // the place in the slab of this thread's first channel
    int64_t first_vector;   // this thread's first, counting the tensor in vectors
    int64_t vector_stride;  // from one of its vectors to the next
    int vectors;            // how many it has; 0 for a thread outside the table or the tensor

    __device__ __forceinline__ Tile(Tiling how, unsigned block) : tiling(how) {
        part = tiling.parts.divmod(block);
        const int slab = tiling.slabs.divmod(block);
        image = block;
        first_channel = slab * tiling.slab.value;
        const int to_end = tiling.copies * tiling.channels - first_channel;
        slab_channels = min(static_cast<int>(tiling.slab.value), to_end);
        first_copy = tiling.copies > 1 ? first_channel / tiling.channels : 0;
        first_channel -= first_copy * tiling.channels;

        unsigned row = threadIdx.x;
        const int column = tiling.columns.divmod(row);
        const int in_row = slab * tiling.columns.value + column;
        unsigned value_in_row = column * WIDTH;
        first_slot = tiling.slab.divmod(value_in_row);

        const int64_t top = tiling.first_row(image) + static_cast<int64_t>(part) * tiling.part_rows;
        const int64_t left = max(tiling.end_row(image) - top, int64_t{0});
        const int tile_rows = min(left, static_cast<int64_t>(tiling.part_rows));
        first_vector = (top + row) * tiling.row_vectors + in_row;
        vector_stride = static_cast<int64_t>(tiling.rows.value) * tiling.row_vectors;
        const bool has_work = row < tiling.rows.value && in_row < tiling.row_vectors;
        vectors = has_work ? tiling.rows.quotient(tile_rows + tiling.rows.value - 1 - row) : 0;
    }

    // Calls use(i, slot) for each value i of this thread's vectors, with its channel's place.
    template <typename Use>
    __device__ __forceinline__ void for_each_slot(Use use) const {
        int slot = first_slot;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            use(i, min(slot, slab_channels - 1));  // a thread past the last channel repeats it
            slot = slot + 1 < tiling.slab.value ? slot + 1 : 0;
        }
    }

    // A slab may run on from one copy into the next.
    __device__ __forceinline__ int channel(int slot) const {
        return first_channel + slot -
               (first_channel + slot < tiling.channels ? 0 : tiling.channels);
    }

    // Which of its plane's parts * copies shares this tile has.
    __device__ __forceinline__ int share(int slot) const {
        return (first_copy + (first_channel + slot >= tiling.channels)) * tiling.parts.value + part;
    }

    // This thread's channels of the image's first pixel.
    __device__ __forceinline__ void load_first_pixel(const Vector* x,
                                                     float (&values)[WIDTH]) const {
        const T* pixel = reinterpret_cast<const T*>(x) + image * tiling.pixels * tiling.channels;
        for_each_slot([&](int i, int slot) { values[i] = to_float(pixel[channel(slot)]); });
    }

    // This thread's vectors first, first + 1 and so on, as far as it has them.
    __device__ __forceinline__ Batch load(const Vector* x, int first) const {
        const Vector* from = x + first_vector + first * vector_stride;
        Batch batch;
#pragma unroll
        for (int v = 0; v < BATCH; ++v) {
            if (first + v < vectors) batch.vectors[v].load(from[v * vector_stride].values);
        }
        return batch;
    }

    // Writes the same vectors of y, with result(v, i) as value i of the batch's vector v.
    template <typename Result>
    __device__ __forceinline__ void store(Vector* y, int first, Result result) const {
        Vector* to = y + first_vector + first * vector_stride;
#pragma unroll
        for (int v = 0; v < BATCH; ++v) {
            if (first + v >= vectors) break;
            Vector vector;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) vector.values[i] = from_float<T>(result(v, i));
            store_global(to[v * vector_stride].values, vector);
        }
    }

    __device__ __forceinline__ int lane() const {
        return threadIdx.x & (tiling.lanes - 1);
    }

    __device__ __forceinline__ int subwarp() const {
        return threadIdx.x >> (__ffs(tiling.lanes) - 1);
    }

    // Spare subwarps repeat the last channel's work, since their warp's shuffles need them.
    __device__ __forceinline__ int subwarp_slot() const {
        return min(subwarp(), slab_channels - 1);
    }

    __device__ __forceinline__ bool leads_subwarp() const {
        return lane() == 0 && subwarp() < slab_channels;
    }

    // Planes are numbered through all images' channels.
    __device__ __forceinline__ int64_t plane(int slot) const {
        return image * tiling.channels + channel(slot);
    }

    // From the table to the subwarps. Every thread brings a value for each of its channels, and
    // gets a function that gives the k-th of those brought for its subwarp's channel.
    template <typename Value>
    __device__ __forceinline__ auto transpose(const Value (&mine)[WIDTH]) const {
        __shared__ Value shared[WIDTH][TILE_THREADS + 1];  // + 1 spreads a vector over the banks
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) shared[i][threadIdx.x] = mine[i];
        __syncthreads();  // every thread has written its values before the subwarps read them

        const unsigned slot = subwarp_slot(), slab = tiling.slab.value;
        return [=](int k) {
            const unsigned place = slot + k * slab;
            return shared[place % WIDTH][place / WIDTH];
        };
    }
};
