"""The same layers in PyTorch's own operators, for the gradients that our kernels do not give."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.ops.conv.layer import Layer, Pair


def conv_instance_norm(
    layer: Layer,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    gamma: Tensor | None,
    beta: Tensor | None,
    residual: Tensor | None,
) -> Tensor:
    raw = _convolve(layer, x, weight, bias)
    mean = raw.mean((2, 3), keepdim=True)
    variance = (raw - mean).square().mean((2, 3), keepdim=True)
    return _finish(layer, raw, mean, variance, gamma, beta, residual)


def conv_batch_norm(
    layer: Layer,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    residual: Tensor | None,
) -> Tensor:
    raw = _convolve(layer, x, weight, bias)
    mean, variance = running_mean.float()[:, None, None], running_var.float()[:, None, None]
    return _finish(layer, raw, mean, variance, gamma, beta, residual)


def narrow_conv(layer: Layer, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return _convolve(layer, x, weight, bias).to(layer.dtype)


def gradients(
    layer: Layer, grad: Tensor, x: Tensor, weight: Tensor, geometry: Any, needed: Sequence[bool]
) -> Any:
    """Those of `as_convolved`'s x and of the weight: on a GPU, cuDNN's.

    `geometry` is the stride, the padding that is left, and the dilation.
    """
    options = *geometry, False, (0, 0), layer.groups, (*needed, False)
    return torch.ops.aten.convolution_backward(grad, x, weight, None, *options)[:2]


def input_gradient(layer: Layer, x_grad: Tensor) -> Tensor:
    """That of x itself, from that of `as_convolved`'s."""
    height, width = (side * layer.upsample for side in layer.size)
    (top, left), (bottom, right) = layer.padding_before, layer.padding_after
    if layer.reflect:
        like = x_grad.new_empty(1).expand(*x_grad.shape[:2], height, width)
        x_grad = torch.ops.aten.reflection_pad2d_backward(x_grad, like, (left, right, top, bottom))
    elif (top, left) != (bottom, right):
        x_grad = x_grad[..., top : top + height, left : left + width]
    if layer.upsample > 1:
        x_grad = F.avg_pool2d(x_grad, layer.upsample, divisor_override=1)
    return x_grad


def as_convolved(layer: Layer, x: Tensor) -> tuple[Tensor, Pair]:
    """x with all that `F.conv2d` cannot do to it, and the padding that is left for that."""
    if layer.upsample > 1:
        x = F.interpolate(x, scale_factor=layer.upsample)
    padding = layer.padding_before
    if layer.reflect or layer.padding_after != padding:
        (top, left), (bottom, right) = padding, layer.padding_after
        x = F.pad(x, (left, right, top, bottom), "reflect" if layer.reflect else "constant")
        padding = (0, 0)
    return x, padding


def _convolve(layer: Layer, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    x, padding = as_convolved(layer, x)
    return F.conv2d(x, weight, bias, layer.stride, padding, layer.dilation, layer.groups).float()


def _finish(
    layer: Layer,
    raw: Tensor,
    mean: Tensor,
    variance: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    residual: Tensor | None,
) -> Tensor:
    y = (raw - mean) * (variance + layer.eps).rsqrt()
    if gamma is not None:
        y = y * gamma[:, None, None]
    if beta is not None:
        y = y + beta[:, None, None]
    if residual is not None:
        y = y + residual
    return (y.relu() if layer.relu else y).to(layer.dtype)
