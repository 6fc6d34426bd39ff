// Instance norm's backward pass, for planes that fit in one block's registers: x and grad are read
// once, and x_grad is written once. gradient.cuh has the formulas.
//
//   x, grad, x_grad  [planes, size], where planes = batch * channels
//   weight           [channels], or null
//   shares           [planes]: each plane's part of the weight's and the bias's gradients
//
// Threads share the work as in resident.cu, but each holds VECTORS vectors of two tensors.
//
// Instance: backward_by_block<float, float, 4, 4>
// Instance: backward_by_block<__nv_bfloat16, float, 8, 2>
// Instance: backward_by_lanes<__half, __half, 8, 1, 16>
#include "common/dependent_launch.cuh"
#include "instance_norm/gradient.cuh"

template <typename T, typename P, int WIDTH, int VECTORS>
__global__ void __launch_bounds__(1024)
    backward_by_block(const T* x, const T* grad, const P* weight, T* x_grad, float2* shares,
                      int channels, int size, float eps) {
    wait_for_earlier_kernels();
    const int64_t start = static_cast<int64_t>(blockIdx.x) * size;
    const float own_weight = load_weight(weight, blockIdx.x % channels);

    const ChunkPair<T, WIDTH, VECTORS> pair(x, grad, start, size, x[start], threadIdx.x,
                                            blockDim.x);
    const PlaneGradient gradient(block_merge(pair.moments()), own_weight, eps);
    pair.store(x_grad, gradient);
    if (threadIdx.x == 0) shares[blockIdx.x] = gradient.shares;
}

template <typename T, typename P, int WIDTH, int VECTORS, int LANES>
__global__ void backward_by_lanes(const T* x, const T* grad, const P* weight, T* x_grad,
                                  float2* shares, int channels, int size, float eps,
                                  int64_t planes) {
    wait_for_earlier_kernels();
    const int64_t subwarp = (static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x) / LANES;
    const int rank = threadIdx.x % LANES;
    // A subwarp with no plane holds nothing, and joins its warp's shuffles like the others.
    const int64_t plane = subwarp < planes ? subwarp : 0;
    const int length = subwarp < planes ? size : 0;
    const int64_t start = plane * size;
    const float own_weight = load_weight(weight, plane % channels);

    const ChunkPair<T, WIDTH, VECTORS> pair(x, grad, start, length, x[start], rank, LANES);
    let_next_kernel_start();
    const PlaneGradient gradient(warp_merge(pair.moments(), LANES), own_weight, eps);
    pair.store(x_grad, gradient);
    if (rank == 0 && subwarp < planes) shares[plane] = gradient.shares;
}
