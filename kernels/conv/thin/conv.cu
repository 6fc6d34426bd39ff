// y = relu(instance_norm(conv(x, weight)) * gamma + beta) for a thin layer (tile.cuh).
//
//   x         [images, channels, height, width], with any strides, as is the weight
//   raw, y    [images, out channels, out height, out width], before and after the norm
//   scratch   [planes, parts] of Partial
//
// The first pass measures the planes. Where x is no larger than y, computing the convolution again
// is cheaper than storing it and reading it back: then `raw` is null, and `thin_second_pass`
// follows. Otherwise merge.cu and second_pass.cu do.
//
// There is one block for each Share, with a Shared in dynamic shared memory.
#include "common/dependent_launch.cuh"
#include "conv/partial.cuh"
#include "conv/relu.cuh"
#include "conv/thin/main_loop.cuh"

__device__ __forceinline__ void store_tile(Accumulators& acc, Element* tensor, const MyPixels& mine,
                                           const Problem& p, const Share& share) {
    constexpr int PIXEL_STRIDE = CHANNELS_LAST ? OUT_CHANNELS : 1;
    const int pixels = p.out_height * p.out_width, channel_stride = CHANNELS_LAST ? 1 : pixels;
    tensor = opaque(tensor + static_cast<long long>(share.image) * OUT_CHANNELS * pixels);
    const unsigned first = (mine.first.y * p.out_width + mine.first.x) * PIXEL_STRIDE +
                           (share.channel + my_channel(0)) * channel_stride;
#pragma unroll
    for (int j = 0; j < THREAD_CHANNELS; j += CHANNEL_RUN) {
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; i += PIXEL_RUN) {
            // Along a row, a thread's runs lie at distances that the compiler knows.
            const Pixel fragment = in_tile(i / 2 * 8);
            const unsigned row = first + channel_of(j, 0) * channel_stride +
                                 (fragment.y * p.out_width + i % 2 * mine.to_odd) * PIXEL_STRIDE;
            Element* const place = opaque(tensor + row) + fragment.x * PIXEL_STRIDE;
            Pack<Element, RUN> run;
#pragma unroll
            for (int n = 0; n < RUN; ++n) {
                run.values[n] = from_float<Element>(acc.at(i + n % PIXEL_RUN, j + n % CHANNEL_RUN));
            }
            if (mine.exists(i) && my_channel(j) < share.channels) store_global(place, run);
        }
    }
}

// A thread's moments, as sums of distances from its first output: those do not cancel.
struct Measurer {
    float count = 0.0f;
    float pivots[THREAD_CHANNELS] = {}, sums[THREAD_CHANNELS] = {}, squares[THREAD_CHANNELS] = {};

    __device__ __forceinline__ void add(Accumulators& acc, const MyPixels& mine) {
#pragma unroll
        for (int j = 0; j < THREAD_CHANNELS; ++j) {
            if (count == 0.0f) pivots[j] = acc.at(0, j);
        }
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
            if (!mine.exists(i)) continue;
            count += 1.0f;
#pragma unroll
            for (int j = 0; j < THREAD_CHANNELS; ++j) {
                const float distance = acc.at(i, j) - pivots[j];
                sums[j] += distance, squares[j] += distance * distance;
            }
        }
    }

    __device__ __forceinline__ Moments moments(int j) const {
        const float offset = per_value(sums[j], count);
        return {count, pivots[j] + offset, squares[j] - sums[j] * offset};
    }
};

__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    thin_first_pass(const Element* x, const Element* weight, Element* raw, char* scratch,
                    const Problem p) {
    const Share share(p);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Measurer measurer;
    const auto measure = [&](Accumulators& acc, const MyPixels& mine) {
        if (raw) store_tile(acc, raw, mine, p, share);
        measurer.add(acc, mine);
    };
    for_each_tile<false>(x, weight, p, share, [] {}, measure);

    __shared__ Moments shared_by_warp[WARPS][TILE_CHANNELS];
#pragma unroll
    for (int j = 0; j < THREAD_CHANNELS; ++j) {
        const Moments of_warp = warp_merge(measurer.moments(j), 4);
        if (threadIdx.x % 4 == 0) shared_by_warp[threadIdx.x / WARP_SIZE][my_channel(j)] = of_warp;
    }
    __syncthreads();  // every warp has written its part before the parts are merged
    if (threadIdx.x >= share.channels) return;
    Moments moments = {};
#pragma unroll
    for (int w = 0; w < WARPS; ++w) moments = merge(moments, shared_by_warp[w][threadIdx.x]);
    const long long slot = (share.plane + threadIdx.x) * p.parts + share.part;
    reinterpret_cast<Partial*>(scratch)[slot] = partial_of(moments);
}

// Each block merges its planes' parts for itself, with a subwarp for each. Where they are too many,
// merge.cu has left [planes] of (mean, variance) in `statistics`.
__global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    thin_second_pass(const Element* x, const Element* weight, const char* scratch,
                     const float2* statistics, const Affine* gamma, const Affine* beta, Element* y,
                     float eps, int relu, const Problem p) {
    constexpr int EACH = THREADS / TILE_CHANNELS;
    constexpr int SUBWARP = EACH >= 16 ? 16 : EACH >= 8 ? 8 : EACH >= 4 ? 4 : EACH >= 2 ? 2 : 1;
    __shared__ float3 shared_norms[TILE_CHANNELS];  // mean, scale and shift
    const Share share(p);
    float3 norms[THREAD_CHANNELS];

    // x and the weight can be read before the wait: the first pass has already waited for them.
    const auto find_norms = [&] {
        const int channel = min(threadIdx.x / SUBWARP, share.channels - 1);
        const float scale = gamma ? to_float(gamma[share.channel + channel]) : 1.0f;
        const float shift = beta ? to_float(beta[share.channel + channel]) : 0.0f;
        const long long plane = share.plane + channel;
        wait_for_earlier_kernels();
        let_next_kernel_start();
        float2 found;
        if (statistics) {
            found = statistics[plane];
        } else {
            const Partial* parts = reinterpret_cast<const Partial*>(scratch) + plane * p.parts;
            const Moments mine = merge_partials<8>(parts, threadIdx.x % SUBWARP, SUBWARP, p.parts);
            const Moments all = warp_merge(mine, SUBWARP);
            found = {all.mean, variance(all)};
        }
        if (threadIdx.x % SUBWARP == 0 && threadIdx.x / SUBWARP < TILE_CHANNELS) {
            shared_norms[threadIdx.x / SUBWARP] = {found.x, scale * rsqrtf(found.y + eps), shift};
        }
        __syncthreads();  // every channel's numbers are there before the threads that hold it look
#pragma unroll
        for (int j = 0; j < THREAD_CHANNELS; ++j) norms[j] = shared_norms[my_channel(j)];
    };
    const float lowest = relu ? 0.0f : -INFINITY;
    const auto normalize = [&](Accumulators& acc, const MyPixels& mine) {
#pragma unroll
        for (int i = 0; i < THREAD_PIXELS; ++i) {
#pragma unroll
            for (int j = 0; j < THREAD_CHANNELS; ++j) {
                // Folding the mean into the shift would save an instruction, and cancel.
                const float normal = (acc.at(i, j) - norms[j].x) * norms[j].y + norms[j].z;
                acc.at(i, j) = at_least(lowest, normal);
            }
        }
        store_tile(acc, y, mine, p, share);
    };
    // Go backwards: what the first pass read last is the likeliest to be in the L2 cache still.
    for_each_tile<true>(x, weight, p, share, find_norms, normalize);
}
