# Make the kernel an operator, lesson::gate, that torch.compile can trace.
#   x       [..., 2 * width], float32, with any strides; it may have no rows
#   result  [..., width], contiguous: x's first half, times the sigmoid of its second half
import torch
from torch import Tensor

import warpwise as ww

module = ww.compile(r"""
// x [rows, 2 * width] and y [rows, width], both contiguous. One thread for each of y's n values.
__global__ void gate(const float* x, float* y, int width, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float* row = x + (size_t)(i / width) * 2 * width;
    y[i] = row[i % width] / (1.0f + expf(-row[width + i % width]));
}
""")


# TODO: register this function as an operator.
def gate(x: Tensor) -> Tensor:
    # TODO: allocate the result on x's device, and launch module.gate.
    return x


# TODO: register a fake for it.
