// Copies the input, the weight or both into the layout that the convolution reads (pack.cuh).
// Any grid of whole warps will do.
#include "common/dependent_launch.cuh"
#include "conv/pack.cuh"

// Instance: pack<true>
template <bool ALONG_CHANNELS>
__global__ void pack(const Element* x, const Element* weight, void* x_scratch, void* weight_scratch,
                     const __grid_constant__ Operand of_x,
                     const __grid_constant__ Operand of_weight, int tap_chunks) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    pack_operands<ALONG_CHANNELS>({x, of_x, static_cast<char*>(x_scratch)},
                                  {weight, of_weight, static_cast<char*>(weight_scratch)},
                                  tap_chunks);
}
