// The gradients of the ReLU, the residual and the instance norm, in two launches. With
// normal = (raw - mean) / deviation, g = grad where the ReLU let the value through and else 0, and
// means taken over a plane:
//
//   raw_grad      = gamma / deviation * (g - mean(g) - normal * mean(g * normal))
//   residual_grad = g
//   gamma_grad    = the sum of g * normal, over a channel's planes
//   beta_grad     = the sum of g, over a channel's planes
//
//   grad, raw, residual  [images, channels, pixels], all in one layout, as is residual_grad
//   statistics           [planes] of (mean, variance), which the forward pass kept, like raw
//   sums                 [images, parts, channels] of (sum of g, sum of g * normal)
//
// With many parts, add_rows.cu adds up each image's sums between the two launches.
//
// raw_grad has that layout too, or else is channels-last, which is what tensor cores want.
//
// Where the ReLU was shut is computed again, from raw and the residual.
//
// Blocks share the work as table.cuh says. There are no atomics, so results repeat bit for bit.
#include "common/welford.cuh"
#include "conv/table.cuh"

#ifndef FROM_PLANES
#define FROM_PLANES 0  // 1: raw_grad alone is channels-last
#endif

constexpr int BATCH = sizeof(Vector) < 8 ? 8 : 4;

struct alignas(8) Sums {
    float g, g_normal;
};

__device__ __forceinline__ Sums merge(Sums a, Sums b) {
    return {a.g + b.g, a.g_normal + b.g_normal};
}

__device__ __forceinline__ Sums warp_merge(Sums mine, int lanes) {
    return {warp_sum(mine.g, lanes), warp_sum(mine.g_normal, lanes)};
}

// Where a thread's vectors lie in grad, raw, the residual and its gradient.
struct Places {
    const Table& table;
    const Cell& cell;

    __device__ __forceinline__ long long in_plane(int c, int pixel) const {
        return (cell.plane + c) * table.pixels + pixel;
    }

    __device__ __forceinline__ Vector load(const Element* tensor, Step step) const {
        if (!FROM_PLANES) return InTable{}.load(tensor, step);
        Vector vector;
#pragma unroll
        for (int c = 0; c < RUN; ++c) vector.values[c] = tensor[in_plane(c, step.number)];
        return vector;
    }

    __device__ __forceinline__ void store(Element* tensor, Step step, const Vector& vector) const {
        if (!FROM_PLANES) return store_pack(tensor + step.offset, vector);
#pragma unroll
        for (int c = 0; c < RUN; ++c) tensor[in_plane(c, step.number)] = vector.values[c];
    }
};

// Calls visit(step, g, raw - mean) for each of this thread's steps, with RUN of each.
template <typename Visit>
__device__ __forceinline__ void for_each_gradient(const Element* grad, const Element* raw,
                                                  const Element* residual, const Norms& norms,
                                                  bool relu, const Table& table, const Cell& cell,
                                                  Visit visit) {
    const auto gate = [&](Step step, const Vector(&loaded)[2], const Vector& added) {
        float g[RUN], distance[RUN];
#pragma unroll
        for (int n = 0; n < RUN; ++n) {
            const Norm& norm = norms[n % LINE_CHANNELS];
            const float value = to_float(loaded[1].values[n]);
            const bool was_shut = relu && norm(value, added.values[n]) <= 0.0f;
            g[n] = was_shut ? 0.0f : to_float(loaded[0].values[n]);
            distance[n] = value - norm.mean;
        }
        visit(step, g, distance);
    };
    for_each_vector<BATCH>({grad, raw}, residual, table, cell, Places{table, cell}, gate);
}

// The first launch: each block's two sums, for its channels and its part of an image.
__global__ void __launch_bounds__(THREADS, 2)
    sum_gradients(const Element* grad, const Element* raw, const Element* residual,
                  const float2* statistics, const Affine* gamma, const Affine* beta, float* sums,
                  float eps, int relu, const Table table) {
    const Cell cell(table, blockIdx.x);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Norms norms;
    if (cell.exists) load_norms(norms, statistics, gamma, beta, eps, cell);
    Sums mine[LINE_CHANNELS] = {};
    const auto add = [&](Step, const float* g, const float* distance) {
#pragma unroll
        for (int n = 0; n < RUN; ++n) {
            mine[n % LINE_CHANNELS] = merge(mine[n % LINE_CHANNELS], {g[n], g[n] * distance[n]});
        }
    };
    for_each_gradient(grad, raw, residual, norms, relu, table, cell, add);
    merge_lanes(mine, table, cell);
    if (!cell.exists || cell.lane > 0) return;
    const long long row = static_cast<long long>(cell.image) * table.parts + cell.part;
    Sums* result = reinterpret_cast<Sums*>(sums) + row * table.channels + cell.channel;
#pragma unroll
    for (int c = 0; c < LINE_CHANNELS; ++c) {
        result[c] = {mine[c].g, mine[c].g_normal * norms[c].inverse_deviation};
    }
}

// Adds up `count` rows of the sums, for this thread's channels. Every thread must call.
__device__ __forceinline__ void add_sums(Sums (&totals)[LINE_CHANNELS], const Sums* sums, int count,
                                         const Table& table, const Cell& cell) {
    const bool shares = count > 2;  // else each lane adds them all, and waits for no other
#pragma unroll 2
    for (long long row = shares ? cell.lane : 0; row < count && cell.exists;
         row += shares ? table.lanes : 1) {
#pragma unroll
        for (int c = 0; c < LINE_CHANNELS; ++c) {
            totals[c] = merge(totals[c], sums[row * table.channels + cell.channel + c]);
        }
    }
    if (shares) merge_lanes(totals, table, cell);
}

// The grid has an extra block for each slab of channels, which adds up over the whole batch.
// `parts` counts an image's rows of the sums.
__global__ void __launch_bounds__(THREADS, 2)
    norm_backward(const Element* grad, const Element* raw, const Element* residual,
                  const float2* statistics, const Affine* gamma, const Affine* beta,
                  const float* sums, Element* raw_grad, Element* residual_grad, Affine* gamma_grad,
                  Affine* beta_grad, int images, int parts, float eps, int relu,
                  const Table table) {
    // Go backwards: what sum_gradients read last is the likeliest to be in the L2 cache still.
    const Cell cell(table, gridDim.x - 1 - blockIdx.x);
    const bool is_extra = cell.image == images;
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Norms norms;
    if (cell.exists && !is_extra) load_norms(norms, statistics, gamma, beta, eps, cell);
    const long long first_row = is_extra ? 0 : static_cast<long long>(cell.image) * parts;
    Sums totals[LINE_CHANNELS] = {};
    add_sums(totals, reinterpret_cast<const Sums*>(sums) + first_row * table.channels,
             is_extra ? images * parts : parts, table, cell);
    if (!cell.exists) return;
    if (is_extra) {
        if (cell.lane > 0) return;
#pragma unroll
        for (int c = 0; c < LINE_CHANNELS; ++c) {
            beta_grad[cell.channel + c] = from_float<Affine>(totals[c].g);
            gamma_grad[cell.channel + c] = from_float<Affine>(totals[c].g_normal);
        }
        return;
    }

    float mean_g[LINE_CHANNELS], slope[LINE_CHANNELS];
#pragma unroll
    for (int c = 0; c < LINE_CHANNELS; ++c) {
        mean_g[c] = per_value(totals[c].g, table.pixels);
        slope[c] = per_value(totals[c].g_normal, table.pixels) * norms[c].inverse_deviation;
    }
    const auto store = [&](Step step, const float* g, const float* distance) {
        Vector of_raw, of_residual;
#pragma unroll
        for (int n = 0; n < RUN; ++n) {
            const int c = n % LINE_CHANNELS;
            const float centred = g[n] - mean_g[c] - slope[c] * distance[n];
            of_raw.values[n] = from_float<Element>(norms[c].scale * centred);
            of_residual.values[n] = from_float<Element>(g[n]);
        }
        store_global(raw_grad + step.offset, of_raw);
        if (HAS_RESIDUAL) Places{table, cell}.store(residual_grad, step, of_residual);
    };
    for_each_gradient(grad, raw, residual, norms, relu, table, cell, store);
}
