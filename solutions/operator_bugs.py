# Three promises, now kept: x is left alone, the fake has the real strides, the gradient is true.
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
    # contiguous() returns x itself when it can, and the kernel would then overwrite the input.
    y = x.clone(memory_format=torch.contiguous_format)
    module.soft_clip_in_place[y.numel() // 256 + 1, 256](y, limit, y.numel())
    return y


@soft_clip.register_fake
def fake(x, limit):
    # empty_like would copy a transposed x's strides, but the real result is always contiguous.
    return x.new_empty(x.shape)


def save(ctx, inputs, output):
    ctx.limit = inputs[1]
    ctx.save_for_backward(output)


def backward(ctx, grad):
    (y,) = ctx.saved_tensors
    # The slope is 1 - tanh², and the tanh is y / limit. A test with a limit of 1 cannot tell.
    return grad * (1 - (y / ctx.limit) ** 2), None


soft_clip.register_autograd(backward, setup_context=save)
