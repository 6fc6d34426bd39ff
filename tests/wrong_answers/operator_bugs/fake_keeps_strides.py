# Rejected: wrong values test_faketensor
import torch
from torch import Tensor

import warpwise as ww

module = ww.compile(r"""
__global__ void soft_clip_in_place(float* y, float limit, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = limit * tanhf(y[i] / limit);
}
""")


@torch.library.custom_op("lesson::soft_clip", mutates_args=())
def soft_clip(x: Tensor, limit: float) -> Tensor:
    y = x.clone(memory_format=torch.contiguous_format)
    module.soft_clip_in_place[y.numel() // 256 + 1, 256](y, limit, y.numel())
    return y


@soft_clip.register_fake
def fake(x, limit):
    return torch.empty_like(x)


def save(ctx, inputs, output):
    ctx.limit = inputs[1]
    ctx.save_for_backward(output)


def backward(ctx, grad):
    (y,) = ctx.saved_tensors
    return grad * (1 - (y / ctx.limit) ** 2), None


soft_clip.register_autograd(backward, setup_context=save)
