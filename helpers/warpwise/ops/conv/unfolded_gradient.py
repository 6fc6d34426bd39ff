"""The weight's gradient for very few input channels: cuDNN's, of the layer that unfold.cu makes."""

from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.ops.common import library
from warpwise.ops.conv import in_pytorch, unfold
from warpwise.ops.conv.layer import Layer, plain_layer


def weight_gradient(layer: Layer, grad: Tensor, x: Tensor, weight: Tensor, geometry: Any) -> Tensor:
    """The arguments are those of `in_pytorch.gradients`."""
    (stride, _), (padding, _), (dilation, _) = geometry
    along_y = (stride, 1), (padding, 0), (dilation, 1)
    x, new_weight = _unfold(x, weight, *geometry)
    _, unfolded = in_pytorch.gradients(layer, grad, x, new_weight, along_y, (False, True))
    channels, columns = layer.in_channels, layer.filter_size[1]
    by_column = unfolded[:, : columns * channels, :, 0].unflatten(1, (columns, channels))
    return torch.empty_like(weight).copy_(by_column.permute(0, 2, 3, 1))


@jit.planned
def _operands(plan: Plan, x: Tensor, weight: Tensor, *geometry: Any) -> tuple[Tensor, Tensor]:
    return unfold.operands(plan, plain_layer(x, weight, *geometry), x, weight)


def _with_kernels(
    x: Tensor, weight: Tensor, stride: list[int], padding: list[int], dilation: list[int]
) -> tuple[Tensor, Tensor]:
    return _operands((x, weight), *map(tuple, (stride, padding, dilation)))


def _empty_results(x: Tensor, weight: Tensor, *geometry: Any) -> tuple[Tensor, ...]:
    new = unfold.unfolded(plain_layer(x, weight, *geometry))
    shapes = (new.images, *new.size), (new.out_channels, *new.filter_size)
    return tuple(x.new_empty(*each, new.in_channels).permute(0, 3, 1, 2) for each in shapes)


_unfold = library.register("conv_unfold", _with_kernels, fake=_empty_results)
