"""Sample calls of `ww.ops.instance_norm`."""

import torch
from torch import Tensor

import warpwise as ww
from validation.operators.calls import CHANNELS, HALF, IMAGE, Make


def _norm(
    make: Make, *shape: int, dtype: torch.dtype = torch.float32, last: bool = False
) -> Tensor:
    affine = make(shape[1]), make(shape[1])
    return ww.ops.instance_norm(make(*shape, dtype=dtype, last=last), *affine)


def _norm_backward(make: Make, *shape: int, last: bool = False) -> Tensor:
    x, weight = make(*shape, last=last).requires_grad_(), make(shape[1]).requires_grad_()
    with torch.autograd.set_multithreading_enabled(False):  # so that `as_gpu` holds there too
        ww.ops.instance_norm(x, weight).backward(make(*shape, last=last))
    assert x.grad is not None
    return x.grad


CALLS = {
    "norm_tiny": lambda make: _norm(make, 3, 5, 7, 9),
    "norm_small_half": lambda make: _norm(make, 2, 3, 45, 47, dtype=HALF),
    "norm_medium": lambda make: _norm(make, 1, 3, 201, 203),
    "norm_large": lambda make: _norm(make, 1, 1, 601, 603),
    "norm_past_the_cache": lambda make: _norm(make, 1, 7, 811, 813),
    "norm_staged": lambda make: _norm(make, 4, 60, 201, 203, dtype=HALF),
    "norm_last_small": lambda make: _norm(make, 2, 6, 7, 9, last=True),
    "norm_last_cluster_half": lambda make: _norm(make, 1, 40, 61, 63, dtype=HALF, last=True),
    "norm_last_slabs": lambda make: _norm(make, 70, 5, 72, 73, last=True),
    "norm_last_large_half": lambda make: _norm(make, 1, 24, 161, 163, dtype=HALF, last=True),
    "norm_last_loose_half": lambda make: _norm(make, 5, 9, 299, 299, dtype=HALF, last=True),
    "norm_last_copies": lambda make: _norm(make, 2, 263, 101, 103, last=True),
    "norm_backward_tiny": lambda make: _norm_backward(make, 3, 5, 7, 9),
    "norm_backward_small": lambda make: _norm_backward(make, 2, 3, 45, 47),
    "norm_backward_large": lambda make: _norm_backward(make, 1, 2, 301, 303),
    "norm_backward_last": lambda make: _norm_backward(make, 1, 6, 61, 63, last=True),
}
SMALLEST = {"instance_norm": (ww.ops.instance_norm, [IMAGE, CHANNELS, CHANNELS])}
