"""The same layers in PyTorch's own operators, which the backward pass differentiates."""

import torch.nn.functional as F
from torch import Tensor

from warpwise.ops.conv.layer import Layer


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


def _convolve(layer: Layer, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if layer.upsample > 1:
        x = F.interpolate(x, scale_factor=layer.upsample)
    padding = layer.padding_before
    if layer.reflect or layer.padding_after != padding:
        (top, left), (bottom, right) = padding, layer.padding_after
        x = F.pad(x, (left, right, top, bottom), "reflect" if layer.reflect else "constant")
        padding = (0, 0)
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
