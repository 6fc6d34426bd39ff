"""Sample calls of the convolutions."""

import torch
from torch import Tensor

import warpwise as ww
from validation.operators.calls import CHANNELS, HALF, IMAGE, Make
from warpwise.ops.conv import narrow_conv


def _conv(
    make: Make, *shape: int, dtype: torch.dtype = torch.float32, last: bool = False, out: int = 24
) -> Tensor:
    batch, channels, height, width = shape
    x = make(*shape, dtype=dtype, last=last)
    weight = make(out, channels, 3, 3, dtype=dtype, last=last)
    residual = make(batch, out, height, width, dtype=dtype, last=last)
    return ww.ops.conv_instance_norm(x, weight, padding=1, residual=residual)


def _pointwise(make: Make, *shape: int) -> Tensor:
    return ww.ops.conv_instance_norm(make(*shape), make(24, shape[1], 1, 1))


def _thin(make: Make, *shape: int, dtype: torch.dtype) -> Tensor:
    """With no residual, the second pass computes the convolution again."""
    x, weight = make(*shape, dtype=dtype, last=dtype == HALF), make(19, shape[1], 3, 3, dtype=dtype)
    return ww.ops.conv_instance_norm(x, weight, padding=1)


def _batch_norm(make: Make) -> Tensor:
    x, weight = make(2, 5, 17, 23, dtype=HALF), make(19, 5, 3, 3, dtype=HALF)
    statistics = make(19), make(19).abs()
    return ww.ops.conv_batch_norm(x, weight, None, *statistics, stride=2, padding=1)


def _depthwise(make: Make, *shape: int, last: bool) -> Tensor:
    x, weight = make(*shape, dtype=HALF, last=last), make(shape[1], 1, 5, 5, dtype=HALF)
    return ww.ops.conv_instance_norm(x, weight, padding=2, groups=shape[1])


def _on_hopper(make: Make, *shape: int, dtype: torch.dtype, out: int = 24) -> Tensor:
    return _conv(make, *shape, dtype=dtype, last=dtype == HALF, out=out)


def _training(
    make: Make, channels: int, last: bool = True, stride: int = 1, groups: int = 1
) -> Tensor:
    x = make(2, channels, 17, 23, dtype=HALF, last=last).requires_grad_()
    weight = make(24, channels // groups, 3, 3, dtype=HALF).requires_grad_()
    with torch.enable_grad():
        y = ww.ops.conv_instance_norm(x, weight, stride=stride, padding=1, groups=groups)
    return torch.autograd.grad(y, (x, weight), make(*y.shape, dtype=HALF))[0]


def _style(make: Make) -> Tensor:
    """Its layers are narrow at both ends, and two of them upsample."""
    image = make(1, 3, 300, 308, dtype=HALF, last=True)
    with torch.no_grad():
        return ww.nn.accelerate(ww.nn.StyleNetwork().to(image), verbose=False)(image)


def _batch_norm_with_residual(*tensors: Tensor) -> Tensor:
    x, weight, bias, mean, variance, gamma, beta, residual = tensors
    return ww.ops.conv_batch_norm(x, weight, bias, mean, variance, gamma, beta, residual=residual)


def _instance_norm_with_residual(*tensors: Tensor) -> Tensor:
    x, weight, bias, gamma, beta, residual = tensors
    return ww.ops.conv_instance_norm(x, weight, bias, gamma, beta, residual=residual)


CALLS = {
    "conv_small": lambda make: _conv(make, 2, 3, 17, 23),
    "conv_small_half": lambda make: _conv(make, 1, 16, 17, 23, dtype=HALF, last=True),
    "conv_large_half": lambda make: _conv(make, 1, 8, 131, 133, dtype=HALF, last=True, out=264),
    "conv_thin_stored": lambda make: _conv(make, 1, 8, 331, 333, dtype=HALF, last=True),
    "conv_thin": lambda make: _thin(make, 2, 3, 131, 133, dtype=HALF),
    "conv_thin_planes": lambda make: _thin(make, 2, 3, 131, 133, dtype=torch.float32),
    "conv_pointwise": lambda make: _pointwise(make, 2, 164, 17, 23),
    "conv_batch_norm": _batch_norm,
    "conv_depthwise": lambda make: _depthwise(make, 2, 20, 117, 123, last=True),
    "conv_depthwise_planes": lambda make: _depthwise(make, 2, 5, 17, 23, last=False),
    "conv_training": lambda make: _training(make, 16),
    "conv_training_depthwise": lambda make: _training(make, 24, stride=2, groups=24),
    "style": _style,
}
HOPPER_CALLS = {
    "conv_hopper_half": lambda make: _on_hopper(make, 3, 72, 37, 43, dtype=HALF),
    "conv_hopper_from_rgb": lambda make: _on_hopper(make, 1, 3, 331, 333, dtype=torch.float32),
    "conv_training_planes": lambda make: _training(make, 16, last=False),
    "conv_training_from_rgb": lambda make: _training(make, 3, stride=2),
    "conv_hopper_split_k": lambda make: _on_hopper(make, 1, 1001, 9, 11, dtype=HALF),
    "conv_hopper_planes": lambda make: _pointwise(make, 2, 164, 36, 43),
    "conv_hopper_gathered": lambda make: _pointwise(make, 2, 164, 37, 43),
    "conv_hopper_tiny_planes": lambda make: _on_hopper(make, 261, 520, 5, 5, dtype=HALF, out=168),
}
SMALLEST = {
    "conv_batch_norm": (_batch_norm_with_residual, [IMAGE, (8, 8, 1, 1), *[CHANNELS] * 5, IMAGE]),
    "conv_instance_norm": (
        _instance_norm_with_residual,
        [IMAGE, (8, 8, 1, 1), *[CHANNELS] * 3, IMAGE],
    ),
    "narrow_conv": (narrow_conv, [(1, 8, 6, 6), (2, 8, 5, 5), (2,)]),
}
