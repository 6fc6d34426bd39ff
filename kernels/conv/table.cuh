// How the kernels that mostly move bytes share out a tensor [images, channels, pixels], in either
// layout. A *line* is what one thread can follow through an image: a plane, or in a channels-last
// tensor a vector of neighbouring channels. A block takes a few lines over one part of the image,
// and its threads form a table: a row of `lanes` for each line, which take turns along it.
//
// A thread keeps to its channels, so it needs their statistics only once.
#pragma once

#include "common/dependent_launch.cuh"
#include "common/reduce.cuh"
#include "common/vector.cuh"
#include "conv/relu.cuh"

// The operator defines these for each launch.
#ifndef ELEMENT
#define ELEMENT __half
#define AFFINE __half    // of gamma and beta
#define CHANNELS_LAST 1  // 0: each plane is contiguous
#define RUN 4            // neighbours in memory that a thread moves with one instruction
#define HAS_RESIDUAL 1
#endif

using Element = ELEMENT;
using Affine = AFFINE;
using Vector = Pack<Element, RUN>;

constexpr int THREADS = 256;
constexpr int LINE_CHANNELS = CHANNELS_LAST ? RUN : 1;

// ops/conv/table.py fills it in.
struct Table {
    int channels, pixels;
    int lines, lanes;  // in a block. Their product is at most THREADS
    int slabs;         // blocks across an image's lines
    int parts;         // blocks along them
    int steps;         // in a line: its vectors, or whatever else the kernel takes at a time
    int part_steps;
    int subwarp;  // a power of two, of which the block has one for each of its channels
};

// One thread's place in the table.
struct Cell {
    int image, part, line, lane;
    int channel;      // its first
    bool exists;      // not past the last channel, or outside the table
    long long plane;  // that of its first channel
    int first, end;   // its steps, which lie `lanes` apart

    __device__ __forceinline__ Cell(const Table& table, unsigned block) {
        // Neighbouring threads take neighbours in memory.
        line = CHANNELS_LAST ? threadIdx.x % table.lines : threadIdx.x / table.lanes;
        lane = CHANNELS_LAST ? threadIdx.x / table.lines : threadIdx.x % table.lanes;
        channel = (block % table.slabs * table.lines + line) * LINE_CHANNELS;
        part = block / table.slabs % table.parts;
        image = block / table.slabs / table.parts;
        exists = line < table.lines && lane < table.lanes && channel < table.channels;
        plane = static_cast<long long>(image) * table.channels + channel;
        first = part * table.part_steps + lane;
        end = exists ? min(table.steps, (part + 1) * table.part_steps) : 0;
    }

    // Where one of its vectors starts, in elements.
    __device__ __forceinline__ long long offset(const Table& table, long long step) const {
        if (!CHANNELS_LAST) return plane * table.pixels + step * RUN;
        return (static_cast<long long>(image) * table.pixels + step) * table.channels + channel;
    }
};

// Combines the `mine` of a line's lanes, and gives each lane the result. Every thread must call.
// A Value has merge(a, b) and warp_merge(mine, lanes), as Moments do.
template <typename Value>
__device__ __forceinline__ void merge_lanes(Value (&mine)[LINE_CHANNELS], const Table& table,
                                            const Cell& cell) {
    __shared__ Value shared_by_thread[LINE_CHANNELS][THREADS + 1];  // + 1 spreads over the banks
    __shared__ Value shared_by_channel[THREADS];
#pragma unroll
    for (int c = 0; c < LINE_CHANNELS; ++c) shared_by_thread[c][threadIdx.x] = mine[c];
    __syncthreads();  // every thread has shared its values before the subwarps read them

    // Now the threads form a subwarp for each channel.
    const int channel = threadIdx.x / table.subwarp, line = channel / LINE_CHANNELS;
    const int lanes = line < table.lines ? table.lanes : 0;
    Value total = {};
#pragma unroll 4
    for (int lane = threadIdx.x % table.subwarp; lane < lanes; lane += table.subwarp) {
        const int thread = CHANNELS_LAST ? lane * table.lines + line : line * table.lanes + lane;
        total = merge(total, shared_by_thread[channel % LINE_CHANNELS][thread]);
    }
    total = warp_merge(total, table.subwarp);
    if (threadIdx.x % table.subwarp == 0) shared_by_channel[channel] = total;
    __syncthreads();  // every channel's result is there before its line's lanes look
#pragma unroll
    for (int c = 0; c < LINE_CHANNELS; ++c) {
        if (cell.exists) mine[c] = shared_by_channel[cell.line * LINE_CHANNELS + c];
    }
}

// The last steps for one plane: normalise, scale and shift.
struct Norm {
    float gamma, beta, mean, inverse_deviation, scale;

    // Either vector may be null.
    __device__ __forceinline__ void load(const Affine* gammas, const Affine* betas, int channel) {
        gamma = gammas ? to_float(gammas[channel]) : 1.0f;
        beta = betas ? to_float(betas[channel]) : 0.0f;
    }

    __device__ __forceinline__ void set(float2 mean_and_variance, float eps) {
        mean = mean_and_variance.x;
        inverse_deviation = rsqrtf(mean_and_variance.y + eps);
        scale = gamma * inverse_deviation;
    }

    // Folding the mean into beta would save an instruction, and cancel.
    __device__ __forceinline__ float operator()(float raw, Element residual) const {
        const float normal = (raw - mean) * scale + beta;
        return HAS_RESIDUAL ? normal + to_float(residual) : normal;
    }
};

using Norms = Norm[LINE_CHANNELS];

__device__ __forceinline__ void load_norms(Norms& norms, const float2* statistics,
                                           const Affine* gamma, const Affine* beta, float eps,
                                           const Cell& cell) {
    float2 planes[LINE_CHANNELS];
#pragma unroll
    for (int c = 0; c < LINE_CHANNELS; ++c) {
        planes[c] = statistics[cell.plane + c];
        norms[c].load(gamma, beta, cell.channel + c);
    }
#pragma unroll
    for (int c = 0; c < LINE_CHANNELS; ++c) norms[c].set(planes[c], eps);
}

__device__ __forceinline__ Element finished(float value, float lowest) {
    return from_float<Element>(at_least(lowest, value));
}

// One of a thread's steps, and where its vector starts.
struct Step {
    int number;
    long long offset;
};

// The usual loader: the tensor has the table's layout.
struct InTable {
    __device__ __forceinline__ Vector load(const Element* tensor, Step step) const {
        return load_pack<RUN>(tensor + step.offset);
    }
};

// Calls visit(step, vectors, residual's vector) for each of this thread's steps, with the vector
// that the loader finds there in each of the tensors.
template <int BATCH, int TENSORS, typename Loader, typename Visit>
__device__ __forceinline__ void for_each_vector(const Element* const (&tensors)[TENSORS],
                                                const Element* residual, const Table& table,
                                                const Cell& cell, Loader loader, Visit visit) {
    const long long stride = cell.offset(table, table.lanes) - cell.offset(table, 0);
    Step first = {cell.first, cell.offset(table, cell.first)};
    const auto after = [&](int i) {
        return Step{first.number + i * table.lanes, first.offset + i * stride};
    };
#pragma unroll 1
    for (; first.number < cell.end; first = after(BATCH)) {
        // These loads wait for memory together. Behind a condition they would not, so those past
        // the end repeat the first.
        Vector batch[BATCH][TENSORS], added[BATCH] = {};
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            const Step step = after(i).number < cell.end ? after(i) : first;
#pragma unroll
            for (int t = 0; t < TENSORS; ++t) batch[i][t] = loader.load(tensors[t], step);
            if (HAS_RESIDUAL) added[i] = loader.load(residual, step);
        }
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            if (after(i).number < cell.end) visit(after(i), batch[i], added[i]);
        }
    }
}

// y = relu(norm(raw) + residual), along this thread's steps.
template <int BATCH>
__device__ __forceinline__ void normalize(const Element* raw, const Element* residual, Element* y,
                                          const Norms& norms, bool relu, const Table& table,
                                          const Cell& cell) {
    const float lowest = relu ? 0.0f : -INFINITY;
    const auto visit = [&](Step step, const Vector(&loaded)[1], const Vector& added) {
        Vector result;
#pragma unroll
        for (int n = 0; n < RUN; ++n) {
            const Norm& norm = norms[n % LINE_CHANNELS];
            result.values[n] =
                finished(norm(to_float(loaded[0].values[n]), added.values[n]), lowest);
        }
        store_pack(y + step.offset, result);
    };
    for_each_vector<BATCH>({raw}, residual, table, cell, InTable{}, visit);
}
