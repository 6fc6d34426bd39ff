"""Turns a layer from very few channels into one with a narrower filter (kernels/conv/unfold.cu)."""

from ctypes import c_int
from dataclasses import replace

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, span

_MOST_CHANNELS, _MOST_VALUES = 12, 64  # the second in a pixel of the result
_THREADS = 256
_Unfolding = jit.struct(strides=c_int * 4, size=c_int * 2, along_x=c_int * 3, result=c_int * 2)


def suits(layer: Layer, x: Tensor, weight: Tensor) -> bool:
    if (
        layer.in_channels > _MOST_CHANNELS
        or not 1 < layer.filter_size[1] <= _MOST_VALUES // layer.in_channels
    ):
        return False
    chunks = layer.images * layer.size[0] * layer.out_size[1] * unfolded(layer).tap_chunks
    reach = max(span(x), span(weight), 2 * chunks)
    return (layer.groups, layer.upsample) == (1, 1) and reach <= INDEX_LIMIT


def unfolded(layer: Layer) -> Layer:
    return replace(
        layer,
        in_channels=round_up(layer.in_channels * layer.filter_size[1], layer.chunk_values),
        size=(layer.size[0], layer.out_size[1]),
        filter_size=(layer.filter_size[0], 1),
        stride=(layer.stride[0], 1),
        dilation=(layer.dilation[0], 1),
        padding_before=(layer.padding_before[0], 0),
        padding_after=(layer.padding_after[0], 0),
    )


def descriptions(new: Layer) -> tuple[Tensor, Tensor]:
    """What the input and the weight of an unfolded layer look like."""
    shapes = (new.images, *new.size), (new.out_channels, *new.filter_size)
    x, weight = (
        torch.empty(*each, new.in_channels, dtype=new.dtype, device="meta") for each in shapes
    )
    return x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2)


def operands(plan: Plan, layer: Layer, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The input and the weight of `unfolded(layer)`."""
    new, taps = unfolded(layer), layer.filter_size[1]
    results = [plan.empty(each.shape, each.dtype, each.stride()) for each in descriptions(new)]
    along_x = layer.stride[1], layer.dilation[1], layer.padding_before[1]
    pixels = [each.numel() // new.in_channels for each in results]
    of_x = _Unfolding(x.stride(), layer.size, along_x, (new.size[1], pixels[0]))
    of_weight = _Unfolding(weight.stride(), layer.filter_size, (1, 1, 0), (1, pixels[1]))
    defines = {"REFLECT": layer.reflect, "CHANNELS": layer.in_channels, "TAPS": taps}
    kernel = jit.course_kernel("conv/unfold.cu", "unfold", ELEMENT=layer.dtype, **defines)
    start = kernel[ceil_div(sum(pixels), _THREADS), _THREADS]
    plan.launch(start, x, weight, *results, of_x, of_weight)
    return results[0], results[1]
