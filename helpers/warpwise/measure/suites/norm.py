"""Instance norm, with a copy as the yardstick."""

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise import ops
from warpwise.measure.cases import FP32, Operator, cases
from warpwise.measure.problems import OURS, Problem, pytorch_peers, random_input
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


NORM = Operator(
    "instance_norm", instance_norm, "{batch}x{channels}x{side}x{side}", {"channels": 1, "side": 1}
)
_PLANES = (1, 128, 32), (1, 128, 128), (1, 32, 512), (16, 64, 256)
LESSON = "06"
CASES = cases(NORM, FP32, "batch channels side", *_PLANES)
