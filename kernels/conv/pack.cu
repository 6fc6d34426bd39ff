// Copies the input, the weight or both into the layout that the convolution reads (pack.cuh).
// Any grid of whole warps will do.
#include "conv/pack.cuh"

__global__ void pack(const Element* __restrict__ x, const Element* __restrict__ weight,
                     char* __restrict__ scratch, const Problem problem) {
    pack_operands(x, weight, scratch, problem);
}
