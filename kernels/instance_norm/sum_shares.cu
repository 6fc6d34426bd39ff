// The last step of instance norm's backward pass: adds up each channel's planes' shares.
// Atomics could do that inside the earlier kernels, but not in the same order every time.
//
//   shares                  [batch, channels]
//   weight_grad, bias_grad  [channels]
//
// A warp takes each channel, and its lanes take turns at the images.
//
// Instance: sum_shares<__half>
#include <cstdint>

#include "common/dependent_launch.cuh"
#include "common/reduce.cuh"
#include "common/vector.cuh"

template <typename P>
__global__ void sum_shares(const float2* shares, int batch, int channels, P* weight_grad,
                           P* bias_grad) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    const int channel = blockIdx.x * blockDim.y + threadIdx.y;
    if (channel >= channels) return;
    float of_weight = 0.0f, of_bias = 0.0f;
    for (int64_t image = threadIdx.x; image < batch; image += WARP_SIZE) {
        const float2 share = shares[image * channels + channel];
        of_weight += share.x;
        of_bias += share.y;
    }
    of_weight = warp_sum(of_weight);
    of_bias = warp_sum(of_bias);
    if (threadIdx.x == 0) {
        weight_grad[channel] = from_float<P>(of_weight);
        bias_grad[channel] = from_float<P>(of_bias);
    }
}
