"""The input's gradient as a forward convolution (kernels/conv/transposed.cu)."""

import math
from ctypes import c_int, c_uint
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.common import library
from warpwise.ops.common.offsets import FastDivmod, fast_divmod
from warpwise.ops.conv import launches
from warpwise.ops.conv.epilogue import Epilogue
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, Pair, plain_layer

_THREADS = 256
_Flipping = jit.struct(strides=c_int * 4, shape=c_int * 4, result=c_int * 3)
_Folding = jit.struct(
    shape=FastDivmod * 3, partial=c_int * 3, padding=c_int * 2, dilation=c_int * 2, threads=c_uint
)


def transposed(layer: Layer, folds: Pair) -> Layer:
    """The layer that convolves the gradient. With zeros for statistics, its norm does nothing."""

    def along(axis: int) -> tuple[int, int, int, int]:
        taps = ceil_div(layer.filter_size[axis], folds[axis])
        dilation = max(folds[axis] * layer.dilation[axis] // layer.stride[axis], 1)
        reach = (taps - 1) * dilation
        cropped = 0 if _needs_fold(layer, folds) else layer.padding_before[axis]
        return taps, dilation, reach - cropped, layer.out_size[axis] + reach - 2 * cropped

    filter_size, dilation, padding, out_size = zip(along(0), along(1), strict=True)
    channels = math.prod(folds) * layer.in_channels
    pads = layer.channels_last and _needs_fold(layer, folds)  # so that it is stored in vectors
    return replace(
        layer,
        affine_dtype=torch.float32,
        in_channels=layer.out_channels,
        out_channels=round_up(channels, layer.chunk_values if pads else 1),
        size=layer.out_size,
        out_size=out_size,
        filter_size=filter_size,
        stride=(1, 1),
        dilation=dilation,
        padding_before=padding,
        padding_after=padding,
        relu=False,
        eps=1.0,
    )


def _needs_fold(layer: Layer, folds: Pair) -> bool:
    return (*folds, *layer.stride) != (1, 1, 1, 1)


@jit.planned
def _differentiate(plan: Plan, grad: Tensor, weight: Tensor, *options: Any) -> Tensor:
    size, stride, padding, dilation, folds, channels_last, settings = options
    x = grad.new_empty((len(grad), weight.shape[1], *size))
    layer = replace(plain_layer(x, weight, stride, padding, dilation), channels_last=channels_last)
    new = transposed(layer, folds)
    flipped, zeros = _flip(plan, layer, new, folds, weight)
    epilogue = Epilogue(plan, new, running=(None, zeros, zeros))
    partial = launches.convolve(epilogue, grad, flipped, settings).y
    return _fold(plan, layer, folds, partial) if _needs_fold(layer, folds) else partial


def _flip(
    plan: Plan, layer: Layer, new: Layer, folds: Pair, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The new layer's weight, and a zero for each of its channels."""
    if max(weight.stride()) * sum(weight.shape) > INDEX_LIMIT:  # offsets have 32 bits
        weight = plan.contiguous(weight)
    shape = new.out_channels, new.in_channels, *new.filter_size
    flipped = plan.empty(shape, layer.dtype, torch.channels_last)
    zeros = plan.empty(shape[:1], torch.float32)
    width = math.gcd(new.in_channels, layer.chunk_values)
    threads = new.out_channels * new.taps * round_up(new.in_channels // width, 2)
    flipping = _Flipping(weight.stride(), tuple(weight.shape), (shape[0], *new.filter_size))
    start = _kernel("flip_weight", layer, folds, width)[ceil_div(threads, _THREADS), _THREADS]
    plan.launch(start, weight, flipped, zeros, flipping)
    return flipped, zeros


def _fold(plan: Plan, layer: Layer, folds: Pair, partial: Tensor) -> Tensor:
    x_grad = plan.empty((layer.images, layer.in_channels, *layer.size), layer.dtype, layer.layout)
    width = math.gcd(layer.in_channels, layer.chunk_values) if layer.channels_last else 1
    # Narrow runs go several to a thread, which finds their places once.
    runs = 1 if width == layer.chunk_values else math.gcd(layer.in_channels // width, 12)
    threads = x_grad.numel() // (runs * width)
    shape = tuple(map(fast_divmod, (layer.in_channels // (runs * width), *layer.size)))
    sizes = shape, tuple(partial.shape[1:]), layer.padding_before, layer.dilation, threads
    start = _kernel("fold", layer, folds, width, runs)[ceil_div(threads, _THREADS), _THREADS]
    plan.launch(start, partial, x_grad, _Folding(*sizes))
    return x_grad


def _kernel(name: str, layer: Layer, folds: Pair, width: int, runs: int = 1) -> jit.Kernel:
    return jit.course_kernel(
        "conv/transposed.cu",
        name,
        ELEMENT=layer.dtype,
        CHANNELS_LAST=layer.channels_last,
        RUN=width,
        RUNS=runs,
        FOLDS_Y=folds[0],
        FOLDS_X=folds[1],
        STRIDE_Y=layer.stride[0],
        STRIDE_X=layer.stride[1],
    )


def _with_kernels(
    grad: Tensor,
    weight: Tensor,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    folds: list[int],
    channels_last: bool,
) -> Tensor:
    """`size` and `channels_last` are x's."""
    pairs = map(tuple, (size, stride, padding, dilation, folds))
    return _differentiate((grad, weight), *pairs, channels_last, launches.settings_for(grad))


def _empty_result(grad: Tensor, weight: Tensor, size: list[int], *others: Any) -> Tensor:
    layout = torch.channels_last if others[-1] else torch.contiguous_format
    shape = grad.shape[0], weight.shape[1], *size
    return torch.empty(shape, dtype=grad.dtype, device=grad.device, memory_format=layout)


input_gradient = library.register("conv_input_gradient", _with_kernels, fake=_empty_result)
