"""Sample calls of `ww.ops.group_norm`."""

from torch import Tensor

import warpwise as ww
from validation.operators.calls import CHANNELS, HALF, IMAGE, Make, gradient


def _group_norm(make: Make, *shape: int, last: bool = False) -> Tensor:
    affine = make(shape[1]), make(shape[1])
    return ww.ops.group_norm(make(*shape, dtype=HALF, last=last), 4, *affine, silu=True)


def _backward(make: Make, *shape: int, last: bool = False) -> Tensor:
    def norm(x: Tensor, *affine: Tensor) -> Tensor:
        return ww.ops.group_norm(x, 4, *affine, silu=True)

    return gradient(make, norm, make(*shape, dtype=HALF, last=last), make(shape[1]), make(shape[1]))


CALLS = {
    "group_norm_backward": lambda make: _backward(make, 2, 12, 31, 33),
    "group_norm_backward_last": lambda make: _backward(make, 2, 40, 31, 33, last=True),
    "group_norm_small": lambda make: _group_norm(make, 2, 12, 7, 9),
    "group_norm_staged": lambda make: _group_norm(make, 70, 12, 100, 102),
    "group_norm_odd": lambda make: _group_norm(make, 1, 12, 101, 103),
    "group_norm_large": lambda make: _group_norm(make, 1, 24, 301, 303),
    "group_norm_past_the_cache": lambda make: _group_norm(make, 2, 24, 402, 404),
    "group_norm_last_staged": lambda make: _group_norm(make, 2, 40, 31, 33, last=True),
    "group_norm_last_odd": lambda make: _group_norm(make, 1, 36, 31, 33, last=True),
}
SMALLEST = {
    "group_norm": (lambda x, *affine: ww.ops.group_norm(x, 2, *affine), [IMAGE, CHANNELS, CHANNELS])
}
