// The backward pass of y = (x - mean) * scale * weight + bias.
//   x, grad, x_grad  [planes, size], for any size from 1 up, where planes = batch * channels
//   mean, scale      [planes], saved by the forward pass
//   weight           [channels]
//   shares           [planes, 2]: each plane's sum of grad * normal, then its sum of grad
// Launched with one block of THREADS threads for each plane.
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

    // TODO: one pass for the two sums, and a second for x_grad.
}
