// The two passes of a norm over a tile: measuring its channels, and normalising them.
//
// The first pass goes backwards and the second forwards. So the second begins with the batch that
// is still in registers, and goes on to those that are likeliest to be in a cache.
#pragma once

#include "common/dependent_launch.cuh"
#include "instance_norm/normalizer.cuh"
#include "instance_norm/tile.cuh"

enum Pass { MEASURE, NORMALIZE };

template <typename T, int WIDTH>
struct NormTile : Tile<T, WIDTH, sizeof(T) * WIDTH == 16 ? 8 : 16> {
    static constexpr int BATCH = sizeof(T) * WIDTH == 16 ? 8 : 16;
    using Base = Tile<T, WIDTH, BATCH>;
    using Vector = Pack<T, WIDTH>;
    using Base::vectors;

    const Vector* x;
    float pivots[WIDTH];  // the image's first pixel
    typename Base::Batch held;

    // Asks for the batch that a pass begins with before anything that it would wait for.
    __device__ __forceinline__ NormTile(const Vector* input, Tiling tiling, unsigned block,
                                        Pass pass)
        : Base(tiling, block), x(input) {
        // NORMALIZE follows a launch that has waited already, and that does not write x.
        if (pass == MEASURE) wait_for_earlier_kernels();
        held = this->load(x, pass == MEASURE ? last_batch() : 0);
        this->load_first_pixel(x, pivots);
    }

    __device__ __forceinline__ int last_batch() const {
        return max(vectors - 1, 0) / BATCH * BATCH;
    }

    __device__ __forceinline__ float distance(int v, int i) const {
        return held.vectors[v][i] - pivots[i];
    }

    // A plane's shares take turns at its loose values, and then so do their subwarps' lanes.
    // Calls use(place in the tensor, distance from the pivot) for each of this lane's.
    template <typename Use>
    __device__ __forceinline__ void for_each_loose(Use use) const {
        const Tiling& tiling = this->tiling;
        if ((tiling.pixels & ((1 << tiling.fold_bits) - 1)) == 0) return;
        const int64_t first = this->image * tiling.pixels;
        const int64_t tail = tiling.end_row(this->image) << tiling.fold_bits;
        const int in_head = (tiling.first_row(this->image) << tiling.fold_bits) - first;
        const int loose = in_head + (first + tiling.pixels - tail);

        const T* values = reinterpret_cast<const T*>(x);
        const int slot = this->subwarp_slot(), channel = this->channel(slot);
        const int step = tiling.lanes * tiling.shares();
#pragma unroll 1
        for (int k = this->lane() * tiling.shares() + this->share(slot); k < loose; k += step) {
            const int64_t pixel = k < in_head ? first + k : tail + (k - in_head);
            const int64_t place = pixel * tiling.channels + channel;
            use(place,
                to_float(values[place]) - to_float(values[first * tiling.channels + channel]));
        }
    }

    // Returns the tile's moments for this thread's subwarp's channel, and leaves batch 0 held.
    __device__ __forceinline__ Moments measure() {
        Moments mine[WIDTH] = {};
        float count = 0.0f;
        for (int first = last_batch(); first >= 0; first -= BATCH) {
            if (first + BATCH < vectors) held = this->load(x, first);
#pragma unroll
            for (int v = 0; v < BATCH; ++v) {
                if (first + v >= vectors) break;
                // Welford's update, with one division for all the vector's channels.
                count += 1.0f;
                const float share = __fdividef(1.0f, count);
#pragma unroll
                for (int i = 0; i < WIDTH; ++i) {
                    const float step = distance(v, i) - mine[i].mean;
                    mine[i].mean += step * share;
                    mine[i].m2 += step * (distance(v, i) - mine[i].mean);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) mine[i].count = count;
        Moments of_lane =
            lane_merge<(WIDTH < 4 ? WIDTH : 4)>(this->tiling.entries, this->transpose(mine));
        for_each_loose([&](int64_t, float value) { of_lane = add_value(of_lane, value); });
        return subwarp_merge(of_lane);
    }

    // Merges this lane's turns at group(0), ..., group(count - 1).
    template <int AT_ONCE, typename Group>
    __device__ __forceinline__ Moments lane_merge(int count, Group group) const {
        return merge_every<AT_ONCE>(this->lane(), this->tiling.lanes, count, group);
    }

    // warp_merge, for a number of lanes that the compiler does not know.
    __device__ __forceinline__ Moments subwarp_merge(Moments mine) const {
        const int lanes = this->tiling.lanes;
        float sums[2] = {mine.count, mine.count * mine.mean};
        warp_sums(sums, lanes);
        const float mean = per_value(sums[1], sums[0]), distance = mine.mean - mean;
        float m2[1] = {mine.m2 + mine.count * distance * distance};
        warp_sums(m2, lanes);
        return {sums[0], mean, m2[0]};
    }

    // Batch 0 must be held. Writes activation(normalizers[slot](value)) for every value.
    template <typename Activation>
    __device__ __forceinline__ void normalize(Vector* y, const Normalizer* normalizers,
                                              Activation activation) {
        // Folding the mean into the shift saves registers. It costs no accuracy, since the pivot
        // has already taken the bulk of a large mean away.
        float scales[WIDTH], shifts[WIDTH];
        this->for_each_slot([&](int i, int slot) {
            scales[i] = normalizers[slot].scale;
            shifts[i] = normalizers[slot](0.0f);
        });
        for (int first = 0; first < vectors; first += BATCH) {
            if (first > 0) held = this->load(x, first);
            this->store(y, first, [&](int v, int i) {
                return activation(distance(v, i) * scales[i] + shifts[i]);
            });
        }
    }

    // The same, where each subwarp has found its own channel's normalizer.
    __device__ __forceinline__ void normalize(Vector* y, Normalizer of_subwarp) {
        __shared__ Normalizer shared_by_slot[TILE_THREADS];
        if (this->leads_subwarp()) shared_by_slot[this->subwarp()] = of_subwarp;
        __syncthreads();  // every subwarp has written its normalizer before the table reads them
        if (this->subwarp() < this->slab_channels) {
            for_each_loose([&](int64_t place, float value) {
                reinterpret_cast<T*>(y)[place] = from_float<T>(of_subwarp(value));
            });
        }
        normalize(y, shared_by_slot, [](float value) { return value; });
    }
};
