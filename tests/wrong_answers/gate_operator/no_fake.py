# Rejected: wrong values no fake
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


def empty_result(x: Tensor) -> Tensor:
    return x.new_empty((*x.shape[:-1], x.shape[-1] // 2))


@torch.library.custom_op("lesson::gate", mutates_args=())
def gate(x: Tensor) -> Tensor:
    y = empty_result(x)
    n = y.numel()
    if n:
        module.gate[(n + 255) // 256, 256](x.contiguous(), y, y.shape[-1], n)
    return y
