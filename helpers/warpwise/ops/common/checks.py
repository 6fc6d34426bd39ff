"""Argument checks that only these operators need. Each error names the argument at fault."""

from numbers import Real

import torch
from torch import Tensor

from warpwise.ops.common.arguments import (
    check_dimensions,
    check_dtype,
    check_floating,
    check_same_device,
    check_shape,
)


def check_image(x: Tensor) -> None:
    check_floating("x", x)
    check_dimensions("x", x, ("batch", "channels", "height", "width"))


def check_rows(name: str, tensor: Tensor) -> None:
    check_floating(name, tensor)
    if tensor.ndim == 0:
        raise ValueError(f"{name} must have at least one dimension")


def check_alike(name: str, tensor: Tensor, main_name: str, main: Tensor) -> None:
    check_floating(name, tensor)
    check_dtype(name, tensor, (main.dtype,))
    check_shape(name, tensor, main.shape)
    check_same_device(name, tensor, main_name, main)


def check_parameter(name: str, tensor: Tensor | None, x: Tensor) -> None:
    """A weight, a bias or a table may stay in float32 whatever x is."""
    check_dtype(name, tensor, (x.dtype, torch.float32))
    check_same_device(name, tensor, "x", x)


def check_integer(name: str, value: int, lowest: int, highest: int = 2**30) -> None:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if not lowest <= value <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest:,}, not {value}")


def check_eps(eps: float) -> None:
    if not isinstance(eps, float) and not isinstance(eps, Real):
        raise TypeError(f"eps must be a number, not {type(eps).__name__}")
    if not eps >= 0:
        raise ValueError(f"eps must be zero or more, not {eps}")
