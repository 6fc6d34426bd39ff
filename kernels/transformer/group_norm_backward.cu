// The backward pass of GroupNorm, with or without SiLU. With normal = (x - mean) * scale and
// z = normal * weight + bias, let g be the gradient of z: `grad`, times SiLU's slope if it has one.
//
//   weight_grad = the sum of g * normal, and bias_grad = the sum of g, over a channel
//   x_grad      = scale * (g * weight - mean(g * weight) - normal * mean(g * weight * normal))
//
// where the means are over a group. So two sums for each plane give everything, in three launches:
// sum_planes or sum_tiles, then finish_sums, then differentiate_planes or differentiate_tiles.
//
//   x, grad, x_grad  [planes, pixels] for the first of each pair; channels-last for the second
//   statistics       [batch, groups], from the forward pass
//   partials         [planes, parts]: sums of g and of g * normal
//   means            [batch, groups]: x_grad's two means
//
// In a contiguous tensor a subwarp takes each part of a plane. Otherwise a block takes a tile.
//
// Instance: sum_planes<__half, float, 8, true>
// Instance: differentiate_planes<float, float, 4, false>
// Instance: sum_tiles<__half, __half, 8, true>
// Instance: differentiate_tiles<__half, __half, 8, true>
// Instance: finish_sums<__half>
#include "common/dependent_launch.cuh"
#include "instance_norm/tile.cuh"
#include "transformer/group_norm_gradient.cuh"

constexpr int BATCH = 4;  // vectors of each tensor that a thread asks for before it uses the first

// How subwarps share a contiguous tensor.
struct Planes {
    unsigned subwarps;  // that have work
    int lanes;
    int pixels, part_pixels;  // in a plane, and in each of its parts but the last
    FastDivmod parts;
};

// One subwarp's part of a plane. A subwarp past the last has an empty part of plane 0. As in
// instance_norm/chunk.cuh, the first lanes each take a loose value of its head or tail.
template <typename T, int WIDTH>
struct PlanePart {
    unsigned plane;
    int lanes, vectors;  // this thread takes every lanes-th of these
    int64_t first, loose_at;
    bool holds_loose;
    T loose_x = {}, loose_grad = {};

    __device__ __forceinline__ PlanePart(const Pack<T, WIDTH>* x, const Pack<T, WIDTH>* grad,
                                         Planes planes, unsigned subwarp)
        : lanes(planes.lanes) {
        const int lane = threadIdx.x & (lanes - 1);
        plane = subwarp < planes.subwarps ? subwarp : 0;
        const int skipped = planes.parts.divmod(plane) * planes.part_pixels;
        const int64_t start = static_cast<int64_t>(plane) * planes.pixels + skipped;
        const int length =
            subwarp < planes.subwarps ? min(planes.part_pixels, planes.pixels - skipped) : 0;
        const int head = min(length, static_cast<int>(-start & (WIDTH - 1)));
        const int body = (length - head) & -WIDTH;
        first = static_cast<uint64_t>(start + head) / WIDTH + lane;
        vectors = body / WIDTH - lane;
        loose_at = start + lane + (lane < head ? 0 : body);
        holds_loose = lane < length - body;
        if (holds_loose) loose_x = reinterpret_cast<const T*>(x)[loose_at];
        if (holds_loose) loose_grad = reinterpret_cast<const T*>(grad)[loose_at];
    }

    // Calls use(where, x's vector, grad's vector) for each of this thread's.
    template <typename Use>
    __device__ __forceinline__ void for_each(const Pack<T, WIDTH>* x, const Pack<T, WIDTH>* grad,
                                             Use use) const {
        for (int at = 0; at < vectors; at += BATCH * lanes) {
            Words<T, WIDTH> xs[BATCH], grads[BATCH];
#pragma unroll
            for (int v = 0; v < BATCH; ++v) {
                const int own = at + v * lanes;
                if (own < vectors) {
                    xs[v].load(x[first + own].values);
                    grads[v].load(grad[first + own].values);
                }
            }
#pragma unroll
            for (int v = 0; v < BATCH; ++v) {
                if (at + v * lanes < vectors) use(first + at + v * lanes, xs[v], grads[v]);
            }
        }
    }
};

__device__ __forceinline__ unsigned subwarp_of(unsigned block, int lanes) {
    const int shift = __ffs(lanes) - 1;
    return block * (blockDim.x >> shift) + (threadIdx.x >> shift);
}

template <typename T, typename P, int WIDTH, bool SILU>
__global__ void sum_planes(const Pack<T, WIDTH>* x, const Pack<T, WIDTH>* grad, const P* weight,
                           const P* bias, const Statistics* statistics, Grouping grouping,
                           Planes planes, float2* partials) {
    wait_for_earlier_kernels();
    const unsigned subwarp = subwarp_of(blockIdx.x, planes.lanes);
    const PlanePart<T, WIDTH> part(x, grad, planes, subwarp);
    const PlaneNorm<SILU> norm(part.plane, grouping, statistics, weight, bias);
    float2 sums = {};
    part.for_each(x, grad, [&](int64_t, Words<T, WIDTH> xs, Words<T, WIDTH> grads) {
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) norm.add(sums, xs[i], grads[i]);
    });
    if (part.holds_loose) norm.add(sums, to_float(part.loose_x), to_float(part.loose_grad));
    let_next_kernel_start();
    sums = warp_sum(sums, planes.lanes);
    if (subwarp < planes.subwarps && (threadIdx.x & (planes.lanes - 1)) == 0) {
        partials[subwarp] = sums;
    }
}

template <typename T, typename P, int WIDTH, bool SILU>
__global__ void differentiate_planes(const Pack<T, WIDTH>* x, const Pack<T, WIDTH>* grad,
                                     const P* weight, const P* bias, const Statistics* statistics,
                                     Grouping grouping, Planes planes, const float2* means,
                                     Pack<T, WIDTH>* x_grad) {
    wait_for_earlier_kernels();
    // Go backwards: what sum_planes read last is the likeliest to be in the L2 cache still.
    const PlanePart<T, WIDTH> part(x, grad, planes,
                                   subwarp_of(gridDim.x - 1 - blockIdx.x, planes.lanes));
    const PlaneNorm<SILU> norm(part.plane, grouping, statistics, weight, bias);
    const float2 of_group = means[grouping.group_channels.quotient(part.plane)];
    part.for_each(x, grad, [&](int64_t at, Words<T, WIDTH> xs, Words<T, WIDTH> grads) {
        Pack<T, WIDTH> result;
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
            result.values[i] = from_float<T>(norm.x_grad(of_group, xs[i], grads[i]));
        }
        store_global(x_grad[at].values, result);
    });
    if (part.holds_loose) {
        const float loose =
            norm.x_grad(of_group, to_float(part.loose_x), to_float(part.loose_grad));
        reinterpret_cast<T*>(x_grad)[part.loose_at] = from_float<T>(loose);
    }
}

template <typename T, typename P, int WIDTH, bool SILU>
__global__ void __launch_bounds__(TILE_THREADS, 2)
    sum_tiles(const Pack<T, WIDTH>* x, const Pack<T, WIDTH>* grad, const P* weight, const P* bias,
              const Statistics* statistics, Grouping grouping, Tiling tiling, float2* partials) {
    wait_for_earlier_kernels();
    const Tile<T, WIDTH, BATCH> tile(tiling, tiling.slabs_first(blockIdx.x));
    PlaneNorm<SILU> norms[WIDTH];
    tile.for_each_slot([&](int i, int slot) {
        norms[i] = PlaneNorm<SILU>(tile.plane(slot), grouping, statistics, weight, bias);
    });

    float2 mine[WIDTH] = {};
    for (int first = 0; first < tile.vectors; first += BATCH) {
        const auto xs = tile.load(x, first), grads = tile.load(grad, first);
#pragma unroll
        for (int v = 0; v < BATCH; ++v) {
            if (first + v >= tile.vectors) break;
#pragma unroll
            for (int i = 0; i < WIDTH; ++i) {
                norms[i].add(mine[i], xs.vectors[v][i], grads.vectors[v][i]);
            }
        }
    }

    let_next_kernel_start();
    const auto entry = tile.transpose(mine);
    float2 sums = {};
#pragma unroll 4
    for (int k = tile.lane(); k < tiling.entries; k += tiling.lanes) sums += entry(k);
    sums = warp_sum(sums, tiling.lanes);
    if (tile.leads_subwarp()) {
        partials[tile.plane(tile.subwarp()) * tiling.parts.value + tile.part] = sums;
    }
}

template <typename T, typename P, int WIDTH, bool SILU>
__global__ void __launch_bounds__(TILE_THREADS, 2)
    differentiate_tiles(const Pack<T, WIDTH>* x, const Pack<T, WIDTH>* grad, const P* weight,
                        const P* bias, const Statistics* statistics, Grouping grouping,
                        Tiling tiling, const float2* means, Pack<T, WIDTH>* x_grad) {
    wait_for_earlier_kernels();
    const Tile<T, WIDTH, BATCH> tile(tiling, tiling.slabs_first(gridDim.x - 1 - blockIdx.x));
    PlaneNorm<SILU> norms[WIDTH];
    float2 of_group[WIDTH];
    tile.for_each_slot([&](int i, int slot) {
        norms[i] = PlaneNorm<SILU>(tile.plane(slot), grouping, statistics, weight, bias);
        of_group[i] = means[grouping.group_channels.quotient(tile.plane(slot))];
    });
    for (int first = 0; first < tile.vectors; first += BATCH) {
        const auto xs = tile.load(x, first), grads = tile.load(grad, first);
        tile.store(x_grad, first, [&](int v, int i) {
            return norms[i].x_grad(of_group[i], xs.vectors[v][i], grads.vectors[v][i]);
        });
    }
}

// A block for each group of each image, and then one for each channel.
template <typename P>
__global__ void finish_sums(const float2* partials, const P* weight, Grouping grouping,
                            FastDivmod parts, int batch, float group_size, float2* means,
                            P* weight_grad, P* bias_grad) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    const unsigned channels = grouping.channels.value, in_group = grouping.group_channels.value;
    const unsigned groups = grouping.group_channels.quotient(batch * channels);
    float2 sums = {};
    if (blockIdx.x < groups) {
        unsigned plane = blockIdx.x * in_group;
        const float2* own = partials + static_cast<int64_t>(plane) * parts.value;
        const int first_channel = grouping.channels.divmod(plane);
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < in_group * parts.value; i += blockDim.x) {
            const float w = weight ? to_float(weight[first_channel + parts.quotient(i)]) : 1.0f;
            sums += make_float2(w * own[i].x, w * own[i].y);
        }
        sums = block_sum(sums);
        if (threadIdx.x == 0) means[blockIdx.x] = {sums.x / group_size, sums.y / group_size};
    } else {
        const unsigned channel = blockIdx.x - groups;
#pragma unroll 4
        for (unsigned i = threadIdx.x; i < batch * parts.value; i += blockDim.x) {
            unsigned image = i;
            const unsigned part = parts.divmod(image);
            sums += partials[static_cast<int64_t>(image * channels + channel) * parts.value + part];
        }
        sums = block_sum(sums);
        if (threadIdx.x == 0) {
            bias_grad[channel] = from_float<P>(sums.x);
            weight_grad[channel] = from_float<P>(sums.y);
        }
    }
}
