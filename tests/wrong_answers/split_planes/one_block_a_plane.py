# Rejected: over budget instructions
# Right, but the chunk is the whole plane.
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

__device__ Moments block_merge(Moments mine) {
    __shared__ Moments groups[1024];
    const int t = threadIdx.x;
    groups[t] = mine;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) groups[t] = merge(groups[t], groups[t + half]);
        __syncthreads();
    }
    return groups[0];
}

__global__ void measure(const float* x, Moments* partials, int size, int chunk) {
    const float* plane = x + (size_t)blockIdx.y * size;
    const int begin = blockIdx.x * chunk;
    const int end = min(begin + chunk, size);

    Moments mine = {0.0f, 0.0f, 0.0f};
    for (int i = begin + threadIdx.x; i < end; i += blockDim.x) mine = add_value(mine, plane[i]);
    const Moments of_chunk = block_merge(mine);
    if (threadIdx.x == 0) partials[blockIdx.y * gridDim.x + blockIdx.x] = of_chunk;
}

__global__ void normalize(const float* x, float* y, const Moments* partials, int size, int chunk,
                          float eps) {
    Moments mine = {0.0f, 0.0f, 0.0f};
    for (int part = threadIdx.x; part < gridDim.x; part += blockDim.x) {
        mine = merge(mine, partials[blockIdx.y * gridDim.x + part]);
    }
    const Moments plane = block_merge(mine);
    const float scale = rsqrtf(plane.m2 / plane.count + eps);

    const size_t start = (size_t)blockIdx.y * size;
    const int begin = blockIdx.x * chunk;
    const int end = min(begin + chunk, size);
    for (int i = begin + threadIdx.x; i < end; i += blockDim.x) {
        y[start + i] = (x[start + i] - plane.mean) * scale;
    }
}
""")

THREADS = 256
CHUNK = 1 << 30


def launch(x, y, eps):
    planes, size = x.shape
    parts = (size + CHUNK - 1) // CHUNK
    partials = torch.empty(planes, parts, 3, device=x.device)
    module.measure[(parts, planes), THREADS](x, partials, size, CHUNK)
    module.normalize[(parts, planes), THREADS](x, y, partials, size, CHUNK, eps)
