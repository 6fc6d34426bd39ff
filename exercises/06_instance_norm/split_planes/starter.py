# Instance norm for a few large planes, each shared among many blocks.
#   x, y  [planes, size], float32, for any size from 1 up
# The checker calls launch(x, y, eps). It may allocate with torch, but only kernels may compute.
import torch

import warpwise as ww

module = ww.compile(r"""
struct Moments { float count, mean, m2; };

__device__ Moments merge(Moments a, Moments b) {
    const float count = a.count + b.count, distance = b.mean - a.mean;
    const float share = b.count / fmaxf(count, 1.0f);
    return {count, a.mean + distance * share, a.m2 + b.m2 + distance * distance * a.count * share};
}

__device__ Moments add_value(Moments group, float value) {
    return merge(group, {1.0f, value, 0.0f});
}

// Every thread of the block passes in a group, and gets the moments of them all.
// The block's size must be a power of two. Call it at most once in a kernel.
__device__ Moments block_merge(Moments mine) {
    __shared__ Moments groups[1024];
    const int t = threadIdx.x;
    groups[t] = mine;
    __syncthreads();  // every slot is written before the first round reads it
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) groups[t] = merge(groups[t], groups[t + half]);
        __syncthreads();  // this round is written before the next round reads it
    }
    return groups[0];
}

// Block (part, plane) = (blockIdx.x, blockIdx.y) measures values part * chunk up to
// (part + 1) * chunk of its plane, and writes partials[plane][part].
__global__ void measure(const float* x, Moments* partials, int size, int chunk) {
    // TODO
}

// The same block merges all of its plane's partials, then normalises the same values.
__global__ void normalize(const float* x, float* y, const Moments* partials, int size, int chunk,
                          float eps) {
    // TODO
}
""")


def launch(x, y, eps):
    # TODO: choose a chunk, allocate partials on x.device (a Moments is three floats), and launch
    # module.measure and then module.normalize, each as kernel[(parts, planes), threads](...).
    pass
