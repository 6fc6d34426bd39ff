"""Instance norm, forward and backward, with a copy as the yardstick."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise import ops
from warpwise.measure.cases import FP32, Operator, cases
from warpwise.measure.problems import OURS, Problem, compiled, pytorch_peers, random_input
from warpwise.measure.tolerance import Tolerance


def instance_norm(dtype: torch.dtype, batch: int, channels: int, side: int) -> Problem:
    # Without a weight and a bias, eager PyTorch would pass over cuDNN for a slower kernel.
    def normalize(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.instance_norm(x, weight=weight, bias=bias)

    def copy(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return x.clone()

    weight, bias = (random_input(channels, dtype=dtype) for _ in range(2))
    return Problem(
        (random_input(batch, channels, side, side, dtype=dtype), weight, bias),
        normalize,
        Tolerance(terms=side * side),
        {OURS: lambda: ops.instance_norm, **pytorch_peers(normalize), "copy": lambda: copy},
        parts=("copy",),
    )


def instance_norm_training(dtype: torch.dtype, batch: int, channels: int, side: int) -> Problem:
    """Both passes: what one side saves in the forward pass, it need not compute in the backward.

    The rate counts each tensor once, 3 values moved for each of x, though two passes need 5.
    """

    def normalize(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.instance_norm(x, weight=weight, bias=bias)

    def both_passes(norm: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def x_gradient(x: Tensor, weight: Tensor, bias: Tensor, grad: Tensor) -> Tensor:
            leaves = [each.detach().requires_grad_() for each in (x, weight, bias)]
            with torch.enable_grad():
                return torch.autograd.grad(norm(*leaves), leaves, grad)[0]

        return x_gradient

    x, grad = (random_input(batch, channels, side, side, dtype=dtype) for _ in range(2))
    weight, bias = (random_input(channels, dtype=dtype) for _ in range(2))
    return Problem(
        (x, weight, bias, grad),
        both_passes(normalize),
        Tolerance(terms=side * side),
        {
            OURS: lambda: both_passes(ops.instance_norm),
            "eager": lambda: both_passes(normalize),
            "compile": lambda: both_passes(compiled(normalize)),
        },
    )


_LABEL, _FREE_SIZES = "{batch}x{channels}x{side}x{side}", {"channels": 1, "side": 1}
NORM = Operator("instance_norm", instance_norm, _LABEL, _FREE_SIZES)
TRAINING = Operator("instance_norm_training", instance_norm_training, _LABEL, _FREE_SIZES)
_PLANES = (1, 128, 32), (1, 128, 128), (1, 32, 512), (16, 64, 256)
LESSON = "06"
CASES = [
    *cases(NORM, FP32, "batch channels side", *_PLANES),
    *cases(TRAINING, FP32, "batch channels side", (4, 128, 64), (16, 64, 128), (4, 32, 256)),
]
