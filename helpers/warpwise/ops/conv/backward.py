"""The backward pass of `conv_instance_norm`: the norm's gradients, and then the convolution's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from warpwise.jit.gradients import Gradients, without_autocast
from warpwise.ops.conv import (
    depthwise_backward,
    in_pytorch,
    norm_backward,
    transposed,
    unfold,
    unfolded_gradient,
)
from warpwise.ops.conv.depthwise import is_depthwise
from warpwise.ops.conv.launches import settings_for
from warpwise.ops.conv.layer import Layer
from warpwise.ops.conv.route import Route

Needed = Sequence[bool]  # whether x needs a gradient, and whether the weight does


def gradients(
    layer: Layer, way: Route, tensors: Any, kept: Any, needed: Any, grad: Tensor
) -> Gradients:
    """`kept` is what `launches.for_training` gives after its result."""
    (x, weight, bias, gamma, beta, residual), (raw, statistics, x_copy) = tensors, kept
    if not (needed[0] or needed[1]) or not _may_use_hopper(grad):
        way = Route()
    residual = residual if layer.relu else None  # it only matters to where the ReLU was shut
    raw_grad, residual_grad, gamma_grad, beta_grad = norm_backward.gradients(
        grad, raw, statistics, gamma, beta, residual, layer.eps, layer.relu, way.transposes
    )
    x = x_copy if way.transposes and x_copy.ndim == x.ndim else x
    with without_autocast(grad):
        of_convolution = _of_convolution(layer, way, raw_grad, x, weight, needed[:2])
    return (
        *of_convolution,
        torch.zeros_like(bias) if needed[2] else None,  # the norm subtracts the bias again
        gamma_grad if needed[3] else None,
        beta_grad if needed[4] else None,
        (residual_grad if layer.relu else grad) if needed[5] else None,
    )


def _may_use_hopper(grad: Tensor) -> bool:
    """Ours are faster than cuDNN's only with Hopper's kernel, which needs tensor cores."""
    tf32, hopper = settings_for(grad)
    return hopper is not False and (tf32 or grad.dtype != torch.float32)


def _of_convolution(
    layer: Layer, way: Route, grad: Tensor, x: Tensor, weight: Tensor, needed: Needed
) -> Gradients:
    if not any(needed):
        return None, None
    x, padding = in_pytorch.as_convolved(layer, x)
    geometry = list(layer.stride), list(padding), list(layer.dilation)
    if is_depthwise(layer.in_channels, layer.out_channels, layer.groups):
        x_grad, weight_grad = _of_depthwise(layer, grad, x, weight, geometry, needed)
    elif way.folds is not None:
        x_grad, weight_grad = _by_transposing(layer, way, grad, x, weight, geometry, needed)
    else:
        x_grad, weight_grad = in_pytorch.gradients(layer, grad, x, weight, geometry, needed)
    return (
        in_pytorch.input_gradient(layer, x_grad).to(layer.dtype) if needed[0] else None,
        weight_grad.to(layer.dtype) if needed[1] else None,
    )


def _of_depthwise(
    layer: Layer, grad: Tensor, x: Tensor, weight: Tensor, geometry: Any, needed: Needed
) -> Any:
    """In float16, PyTorch's gradient of a depthwise weight loses accuracy on large images."""
    if depthwise_backward.can_run(layer):
        return depthwise_backward.gradients(
            grad, x, weight, *geometry, layer.channels_last, *needed
        )
    return in_pytorch.gradients(layer, grad.float(), x.float(), weight.float(), geometry, needed)


def _by_transposing(
    layer: Layer, way: Any, grad: Tensor, x: Tensor, weight: Tensor, geometry: Any, needed: Needed
) -> Any:
    """x's gradient by our forward kernels, and the weight's by cuDNN."""
    x_grad = weight_grad = None
    if needed[0]:
        options = list(x.shape[2:]), *geometry, list(way.folds), layer.channels_last
        x_grad = transposed.input_gradient(grad, weight, *options)
    if needed[1] and way.unfolds and unfold.suits(layer, x, weight):
        weight_grad = unfolded_gradient.weight_gradient(layer, grad, x, weight, geometry)
    elif needed[1]:
        if way.transposes:
            x = x.contiguous(memory_format=torch.channels_last)
            # PyTorch would copy the weight into that layout too, though it needs only the shape.
            weight = torch.empty_like(weight, memory_format=torch.channels_last)
        _, weight_grad = in_pytorch.gradients(layer, grad, x, weight, geometry, (False, True))
        weight_grad = weight_grad.contiguous() if way.transposes else weight_grad
    return x_grad, weight_grad
