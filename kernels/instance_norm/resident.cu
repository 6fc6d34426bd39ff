// Instance norm for planes that fit in one block's registers: x is read once and y written once.
//
//   x, y          [planes, size], where planes = batch * channels
//   weight, bias  [channels], or null
//
// T is the type of x and y, and P that of weight and bias. A thread holds up to VECTORS vectors of
// WIDTH values. normalize_by_block gives each plane a block. normalize_by_lanes, for the smallest
// planes, gives each a subwarp of LANES threads, and needs no barrier.
//
// Instance: normalize_by_block<float, float, 4, 8>
// Instance: normalize_by_block<__nv_bfloat16, float, 8, 4>
// Instance: normalize_by_lanes<__half, __half, 8, 1, 16>
#include "common/dependent_launch.cuh"
#include "instance_norm/chunk.cuh"

template <typename T, typename P, int WIDTH, int VECTORS>
__global__ void __launch_bounds__(1024)
    normalize_by_block(const T* x, T* y, const P* weight, const P* bias, int channels, int size,
                       float eps) {
    wait_for_earlier_kernels();
    const int64_t start = static_cast<int64_t>(blockIdx.x) * size;
    const Affine affine = load_affine(weight, bias, blockIdx.x % channels);

    const Chunk<T, WIDTH, VECTORS> chunk(x, start, size, x[start], threadIdx.x, blockDim.x);
    const Moments of_plane = block_merge(chunk.moments());
    chunk.store(y, make_normalizer(of_plane, affine, eps));
}

template <typename T, typename P, int WIDTH, int VECTORS, int LANES>
__global__ void normalize_by_lanes(const T* x, T* y, const P* weight, const P* bias, int channels,
                                   int size, float eps, int64_t planes) {
    const int64_t subwarp = (static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x) / LANES;
    // A subwarp with no plane holds nothing, and joins its warp's shuffles like the others.
    const int64_t plane = subwarp < planes ? subwarp : 0;
    const int length = subwarp < planes ? size : 0;
    const int64_t start = plane * size;
    const int channel = plane % channels;
    wait_for_earlier_kernels();
    const Affine affine = load_affine(weight, bias, channel);

    const Chunk<T, WIDTH, VECTORS> chunk(x, start, length, x[start], threadIdx.x % LANES, LANES);
    // With no barrier to save, two plain sums are cheaper than a merge.
    const float count = size;
    const float sum = warp_sum(chunk.sum([](float value) { return value; }), LANES);
    const float mean = per_value(sum, count);
    const auto square = [=](float value) { return (value - mean) * (value - mean); };
    const float m2 = warp_sum(chunk.sum(square), LANES);

    let_next_kernel_start();
    chunk.store(y, make_normalizer({count, mean, m2}, affine, eps));
}
