// One block's share of a channels_last tensor: SLAB channels of a run of pixels.
//
// The block's threads are arranged in two ways. To move data they are a table: a thread's column
// gives its WIDTH channels, and its row its pixels. To merge moments they are teams of neighbouring
// lanes, one team for each channel of the slab. Shared memory carries results between the two.
#pragma once

#include <cstdint>

#include "norm/normalizer.cuh"

constexpr int THREADS = 256;
constexpr int RESIDENT_BLOCKS = 4;  // caps the registers, so that this many share a multiprocessor
constexpr int BATCH = 4;            // loads that a thread asks for before it uses the first

template <typename T, int WIDTH, int SLAB>
struct Tile {
    using Packed = Pack<T, WIDTH>;
    static constexpr int COLUMNS = SLAB / WIDTH;
    static constexpr int ROWS = THREADS / COLUMNS;
    static constexpr int TEAM = SLAB <= 8 ? 32 : SLAB <= 16 ? 16 : 8;
    static_assert(SLAB * TEAM <= THREADS, "every channel of the slab needs a team");

    int64_t image;
    int part;
    int first_channel;
    int slab_channels;  // SLAB, or fewer in the last slab

    int row, column;
    int64_t first_pack;   // this thread's first, counting x in packs
    int64_t pack_stride;  // from one of its packs to the next
    int packs;            // how many it has; 0 for a thread outside the table or the tensor
    Packed pivots = {};

    __device__ __forceinline__ Tile(const Packed* x, int block, int channels, int64_t pixels,
                                    int parts, int64_t part_pixels) {
        // Neighbouring blocks take neighbouring slabs, so that together they read whole pixels.
        const int slabs = (channels + SLAB - 1) / SLAB;
        first_channel = block % slabs * SLAB;
        slab_channels = min(SLAB, channels - first_channel);
        part = block / slabs % parts;
        image = block / slabs / parts;

        row = threadIdx.x / COLUMNS;
        column = threadIdx.x % COLUMNS;
        const int pixel_packs = channels / WIDTH;
        const int64_t plane_start = image * pixels * pixel_packs + first_channel / WIDTH + column;
        const int64_t first_pixel = part * part_pixels + row;
        const int64_t end_pixel = part + 1 < parts ? (part + 1) * part_pixels : pixels;
        first_pack = plane_start + first_pixel * pixel_packs;
        pack_stride = static_cast<int64_t>(ROWS) * pixel_packs;

        const bool has_work = row < ROWS && column * WIDTH < slab_channels;
        packs = has_work ? (end_pixel - first_pixel + ROWS - 1) / ROWS : 0;
        if (has_work) pivots = x[plane_start];
    }

    // Spare teams repeat the last channel's work, since their warp's shuffles need them.
    __device__ __forceinline__ int team_slot() const {
        return min(static_cast<int>(threadIdx.x) / TEAM, slab_channels - 1);
    }

    __device__ __forceinline__ int team_channel() const {
        return first_channel + team_slot();
    }

    __device__ __forceinline__ bool leads_team() const {
        return threadIdx.x == team_slot() * TEAM;
    }

    __device__ __forceinline__ Moments team_merge(const Moments* groups, int count) const {
        Moments mine = {};
#pragma unroll 8
        for (int i = threadIdx.x % TEAM; i < count; i += TEAM) mine = merge(mine, groups[i]);
        return warp_merge(mine, TEAM);
    }

    // Calls use(where in x, pack) for each of this thread's packs.
    template <typename Use>
    __device__ __forceinline__ void for_each_pack(const Packed* x, Use use) const {
        for (int first = 0; first < packs; first += BATCH) {
            const int64_t at = first_pack + first * pack_stride;
            Packed loaded[BATCH] = {};
#pragma unroll
            for (int p = 0; p < BATCH; ++p) {
                if (first + p < packs) loaded[p] = x[at + p * pack_stride];
            }
#pragma unroll
            for (int p = 0; p < BATCH; ++p) {
                if (first + p < packs) use(at + p * pack_stride, loaded[p]);
            }
        }
    }

    // Returns the tile's moments for this thread's team's channel.
    __device__ __forceinline__ Moments measure(const Packed* x) const {
        __shared__ Moments shared_by_row[SLAB][ROWS + 1];  // + 1 spreads the columns over the banks
        Moments mine[WIDTH] = {};
        for_each_pack(x, [&](int64_t, Packed pack) {
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                mine[i] = add_value(mine[i], to_float(pack.values[i]) - to_float(pivots.values[i]));
            }
        });
        if (row < ROWS) {
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) shared_by_row[column * WIDTH + i][row] = mine[i];
        }
        __syncthreads();  // every row has written its moments before the teams read them
        return team_merge(shared_by_row[team_slot()], ROWS);
    }

    // `of_team` is the normalizer for this thread's team's channel.
    __device__ __forceinline__ void normalize(const Packed* x, Packed* y,
                                              Normalizer of_team) const {
        __shared__ Normalizer shared_by_channel[SLAB];
        if (leads_team()) shared_by_channel[team_slot()] = of_team;
        __syncthreads();  // every team has written its normalizer before the columns read them
        if (packs == 0) return;

        Normalizer mine[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) mine[i] = shared_by_channel[column * WIDTH + i];
        for_each_pack(x, [&](int64_t at, Packed pack) {
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                const float value = to_float(pack.values[i]) - to_float(pivots.values[i]);
                pack.values[i] = from_float<T>(mine[i](value));
            }
            y[at] = pack;
        });
    }
};
