// Rejected: over budget sectors
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / 32;

// Every thread of the block passes in a value, and every thread gets the sum of them all.
__device__ float block_sum(float value) {
    __shared__ float by_warp[WARPS];
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xffffffff, value, distance);
    }
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();  // every warp has written its slot before any thread reads them all
    float total = 0.0f;
    for (int warp = 0; warp < WARPS; ++warp) total += by_warp[warp];
    __syncthreads();  // every thread has read the slots before the next call overwrites them
    return total;
}

__global__ void norm_backward(const float* x, const float* grad, const float* mean,
                              const float* scale, const float* weight, float* x_grad, float* shares,
                              int channels, int size) {
    const int plane = blockIdx.x;
    const size_t start = (size_t)plane * size;

    const float own_mean = mean[plane], own_scale = scale[plane];

    float products = 0.0f, grads = 0.0f;
    for (int i = threadIdx.x; i < size; i += THREADS) {
        const float normal = (x[start + i] - own_mean) * own_scale;
        products += grad[start + i] * normal;
    }
    products = block_sum(products);
    for (int i = threadIdx.x; i < size; i += THREADS) grads += grad[start + i];
    grads = block_sum(grads);
    if (threadIdx.x == 0) {
        shares[2 * plane] = products;
        shares[2 * plane + 1] = grads;
    }

    const float gain = weight[plane % channels] * own_scale;
    const float mean_product = products / size, mean_grad = grads / size;
    for (int i = threadIdx.x; i < size; i += THREADS) {
        const float normal = (x[start + i] - own_mean) * own_scale;
        x_grad[start + i] = gain * (grad[start + i] - mean_grad - normal * mean_product);
    }
}
