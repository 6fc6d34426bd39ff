// y = relu(norm(conv(x, weight)) * gamma + beta + residual) on Hopper, with wgmma and TMA.
//
//   input       a map of x, channels-last: [images, groups, height, width, channels];
//               or of its planes: [images, groups, 1, channels, pixels]
//   weight      a map of the weight: [groups, filter height, filter width, out channels, channels]
//   x           the planes themselves where they are gathered, and `input` is not used; or null
//   raw, y      [images, out channels, out height, out width], before and after the norm; or null.
//               A first pass stores what it has, the raw convolution, in y
//   statistics  [planes] of (mean, variance); or null
//
// Persistent workers take tile after tile (tile.cuh). The producers run ahead into the next tile
// while the consumers finish the last. `problem.mode` says where the norm's statistics come from.
//
// Needs: sm_90a
#include "common/dependent_launch.cuh"
#include "conv/hopper/main_loop.cuh"
#include "conv/hopper/output.cuh"
#include "conv/hopper/split_k.cuh"
#include "conv/hopper/statistics.cuh"

// A worker's. The stages of the weights follow it, and then those of the patches.
struct alignas(1024) Shared {
    Staging staging[CONSUMERS];
    Barriers patches, weights;
    Barrier counters_cleared;
};

struct Tensors {
    const Element* bias;
    const Affine *running_mean, *running_variance, *gamma, *beta;
    const Element* residual;
    Element *raw, *y;
    float2* statistics;
    char* scratch;
};

// A vector's values for this thread's two channels.
template <typename T>
__device__ __forceinline__ void load_mine(float (&mine)[2], const T* vector, float otherwise,
                                          const WarpChannels& channels) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const bool exists = vector && my_channel(half) < channels.count;
        mine[half] = exists ? to_float(vector[channels.first + my_channel(half)]) : otherwise;
    }
}

__device__ __forceinline__ void normalize(Accumulators& acc, const float2 (&statistics)[IMAGES][2],
                                          const float (&gamma)[2], const float (&beta)[2],
                                          float eps, float lowest) {
    float2 norms[IMAGES][2];  // mean and scale
#pragma unroll
    for (int i = 0; i < 2 * IMAGES; ++i) {
        const float2 plane = statistics[i / 2][i % 2];
        norms[i / 2][i % 2] = {plane.x, gamma[i % 2] * rsqrtf(plane.y + eps)};
    }
#pragma unroll
    for (int i = 0; i < POSITIONS / 2; ++i) {
        // Only where an image begins among a fragment's 8 positions does the choice need the lane.
        const int half = i / 2 % 2, position = i / 4 * 8 + (lane() & 3) * 2 + i % 2;
        float2 norm = norms[0][half];
#pragma unroll
        for (int image = 1; image < IMAGES; ++image) {
            if (position >= image * SLOT) norm = norms[image][half];
        }
        // Folding the mean into beta would save an instruction, and cancel.
        acc[i] = (acc[i] - norm.x) * norm.y + beta[half];
        if (!HAS_RESIDUAL) acc[i] = at_least(lowest, acc[i]);
    }
}

__device__ __forceinline__ void consume(Shared& shared, Cursor patches, Cursor weights,
                                        const Tensors& t, const Problem& p, int worker,
                                        int consumer) {
    const int warp = 4 * consumer + threadIdx.x / WARP_SIZE % 4;
    Staging& staging = shared.staging[consumer];
    Team team(t.scratch, shared.counters_cleared, p, worker, warp);
    Accumulators acc;
    for (unsigned index = worker; index < p.tiles; index += p.workers) {
        const Tile tile = tile_at(p, index);
        const WarpChannels channels(p, tile, warp);

        // Whatever is known already is fetched first, so that nobody waits for it.
        float gamma[2], beta[2];
        load_mine(gamma, t.gamma, 1.0f, channels);
        load_mine(beta, t.beta, 0.0f, channels);
        float2 statistics[IMAGES][2] = {};
        if (p.mode == RUNNING) {
            float mean[2], variance[2], bias[2];
            load_mine(mean, t.running_mean, 0.0f, channels);
            load_mine(variance, t.running_variance, 1.0f, channels);
            load_mine(bias, t.bias, 0.0f, channels);
            for_each_plane(p, tile, channels, [&](int i, int half, long long) {
                statistics[i][half] = {mean[half] - bias[half], variance[half]};
            });
        }

        convolve(acc, patches, weights, p, tile, consumer);
        if (SPLIT_K) {
            if (worker >= p.owned_tiles) return hand_over(acc, team, t.scratch, p, worker, warp);
            add_other_splits(acc, team, t.scratch, p, worker, warp);
        }
        Places places;
        find_places(places, p, tile);

        if (p.mode != RUNNING) {
            Moments moments[IMAGES][2];
            measure(moments, acc, places);
            const bool is_wanted = (p.mode == FIRST_PASS || p.team > 1) && lane() % 4 == 0;
            Partial* partials = reinterpret_cast<Partial*>(t.scratch) + tile.number;
            for_each_plane(p, tile, channels, [&](int i, int half, long long plane) {
                statistics[i][half] = {moments[i][half].mean, variance(moments[i][half])};
                if (is_wanted) partials[plane * p.pixel_tiles] = partial_of(moments[i][half]);
            });
            if (p.team > 1) team.arrive();
        }
        if (KEEPS_RAW) {
            store_tile(acc, places, {t.raw, nullptr, -INFINITY}, staging, p, tile, warp);
        }
        if (IMAGES == 1 && p.team > 1) {
            merge_in_team(statistics[0], team, t.scratch, p, tile, channels);
        }
        if (KEEPS_RAW && tile.number == 0 && lane() % 4 == 0) {
            for_each_plane(p, tile, channels, [&](int i, int half, long long plane) {
                t.statistics[plane] = statistics[i][half];
            });
        }
        const float lowest = p.relu ? 0.0f : -INFINITY;
        if (p.mode != FIRST_PASS) normalize(acc, statistics, gamma, beta, p.eps, lowest);
        store_tile(acc, places, {t.y, t.residual, lowest}, staging, p, tile, warp);
    }
}

__global__ void __launch_bounds__(Block::THREADS, 1)
    conv_on_hopper(const __grid_constant__ TensorMap input,
                   const __grid_constant__ TensorMap weight, const Element* x, const Element* bias,
                   const Affine* running_mean, const Affine* running_variance, const Affine* gamma,
                   const Affine* beta, const Element* residual, Element* raw, Element* y,
                   float2* statistics, char* scratch, const Problem problem) {
    // The first warpgroup has two producer warps for each worker. The second worker of a block
    // comes late in the numbering, so that a small problem has an SM for each worker. A worker that
    // gathers is alone, and takes a third warp.
    const int warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP_SIZE, 0);  // as warpgroup_number
    const int warpgroup = warp / 4;
    const int in_block = warpgroup > 0 ? (warpgroup - 1) / CONSUMERS
                         : GATHERS     ? warp / 3
                                       : warp / 2;
    const int worker = in_block * gridDim.x + blockIdx.x;
    const bool exists = worker < problem.workers;

    extern __shared__ Shared shared_memory[];
    Shared& shared = *reinterpret_cast<Shared*>(reinterpret_cast<char*>(shared_memory) +
                                                in_block * problem.worker_bytes);
    const unsigned stages = shared_address(&shared + 1);
    const Cursor weights = {shared.weights, stages, WEIGHT_BYTES, problem.weight_stages,
                            !problem.weights_stay};
    const Cursor patches = {shared.patches, stages + problem.weight_stages * WEIGHT_BYTES,
                            problem.patch_room, problem.patch_stages, 1};

    if (IMAGES * SLOT < POSITIONS && warpgroup > 0 && exists) clear_tails(patches);
    const bool loads_weights = warp % 2;
    if (warp < (GATHERS ? 2 : 4) && exists && lane() < MOST_STAGES) {
        Barriers& ring = loads_weights ? shared.weights : shared.patches;
        ring.full[lane()].initialize(GATHERS && !loads_weights ? GATHERING_WARPS * WARP_SIZE : 1);
        ring.empty[lane()].initialize(WORKER_WARPS);
        if (lane() == 0 && loads_weights) shared.counters_cleared.initialize(1);
        if (lane() == 0) prefetch_map(loads_weights ? weight : input);
        publish_barriers();
    }
    __syncthreads();  // the barriers are ready before anyone uses them
    wait_for_earlier_kernels();
    let_next_kernel_start();

    if (warpgroup == 0) {
        Block::become_producer();
        if (GATHERS && !loads_weights) return gather_patches(patches, x, problem, worker, warp / 2);
        if (!exists || lane() > 0) return;
        if (loads_weights) {
            produce_weights(weights, weight, problem, worker);
        } else if (!GATHERS) {
            produce_patches(patches, input, problem, worker);
        }
    } else {
        Block::become_consumer();
        if (!exists) return;
        const Tensors tensors = {bias, running_mean, running_variance, gamma, beta, residual, raw,
                                 y,    statistics,   scratch};
        consume(shared, patches, weights, tensors, problem, worker, (warpgroup - 1) % CONSUMERS);
    }
}
