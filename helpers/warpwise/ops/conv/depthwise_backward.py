"""The gradients of a depthwise convolution (kernels/conv/depthwise_backward.cu)."""

from ctypes import c_int
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu, Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common import library
from warpwise.ops.conv import table
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, Pair, of_output
from warpwise.ops.conv.partial_sums import add_rows

_LONGEST_SIDE = 9  # of a filter: a thread keeps a sum for each tap
_LONGEST_STRIDE, _LONGEST_DILATION = 8, 20  # the kernel unrolls a step's phases and rows
_FEWEST_LANES = 8  # with more planes to a block, their weights would not fit in shared memory
_Geometry = jit.struct(size=c_int * 2, out_size=c_int * 2, padding=c_int * 2, columns=c_int)


def can_run(layer: Layer) -> bool:
    margin = 2 * _LONGEST_SIDE * _LONGEST_DILATION  # a step may hang over the image's edge
    height, width = (side + margin for side in layer.padded_size)
    return (
        layer.images > 0
        and max(layer.filter_size) <= _LONGEST_SIDE
        and max(layer.stride) <= _LONGEST_STRIDE
        and max(layer.dilation) <= _LONGEST_DILATION
        and layer.groups * height * width <= INDEX_LIMIT
    )


class Step(NamedTuple):
    """What a thread takes at a time, and how many blocks an SM then has the registers for."""

    most_channels: int
    rows: int
    resident_blocks: int


def _step(filter_size: Pair, stride: Pair, channels_last: bool) -> Step:
    """The best of a sweep on an H200."""
    side, strided = max(filter_size), stride != (1, 1)
    if side > 7:
        return Step(1, 4, 1)
    if channels_last:
        return Step(4, 4, 2) if side <= 3 else Step(2, 4 if strided else 8, 1)
    return Step(1, 8, 3) if side <= 3 and not strided else Step(1, 4, 2)


def _shared_out(layer: Layer, step: Step, steps: int, gpu: Gpu) -> table.Table:
    """One wave of blocks, since each ends by merging its sums for every tap."""
    width = table.widest_vector(layer, step.most_channels) if layer.channels_last else 1
    blocks = step.resident_blocks * gpu.multiprocessors
    thread_steps = ceil_div(layer.planes // width * steps, blocks * table.THREADS)
    shared = table.share_out(layer, width, max(steps, _FEWEST_LANES), thread_steps, slab_bytes=128)
    return replace(shared, steps=steps).in_blocks(blocks)


@jit.planned
def _differentiate(plan: Plan, *inputs: Any) -> tuple[Tensor, Tensor]:
    grad, x, weight, stride, padding, dilation, channels_last, of_x, of_weight = inputs
    layout = torch.channels_last if channels_last else torch.contiguous_format
    layer = replace(of_output(x, x.dtype), channels_last=channels_last)
    x_grad = plan.empty(x.shape, x.dtype, layout) if of_x else plan.empty((0,), x.dtype)
    weight_grad = plan.empty(weight.shape if of_weight else (0,), x.dtype)

    step = _step(weight.shape[2:], stride, channels_last)
    rows, columns = (  # the values of i that x covers
        (before + size - 1) // each - before // each + 1
        for size, each, before in zip(layer.size, stride, padding, strict=True)
    )
    shared = _shared_out(layer, step, ceil_div(rows, step.rows) * columns, plan.gpu)
    kernel = shared.kernel(
        "depthwise_backward.cu",
        "depthwise_backward",
        has_residual=False,
        FILTER_HEIGHT=weight.shape[2],
        FILTER_WIDTH=weight.shape[3],
        STRIDE_Y=stride[0],
        STRIDE_X=stride[1],
        DILATION_Y=dilation[0],
        DILATION_X=dilation[1],
        ROWS=step.rows,
        WEIGHT_GRAD=of_weight,
        MIN_BLOCKS=step.resident_blocks,
    )
    partials_shape = 1, layer.images * shared.parts, weight.numel()
    partials = plan.empty(partials_shape, torch.float32) if of_weight else None
    plan.launch(
        kernel[shared.blocks, table.THREADS, 4 * weight[0].numel() * shared.lines * shared.width],
        plan.contiguous(grad, layout, aligned=True),
        plan.contiguous(x if of_weight else None, layout, aligned=True),
        plan.contiguous(weight),
        x_grad if of_x else None,
        partials,
        _Geometry(layer.size, tuple(grad.shape[2:]), padding, columns),
        shared.struct,
    )
    if partials is not None:
        add_rows(plan, partials, weight_grad)
    return x_grad, weight_grad


def _with_kernels(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    channels_last: bool,
    of_x: bool,
    of_weight: bool,
) -> tuple[Tensor, Tensor]:
    """The gradients of x and of the weight. One that is not asked for is empty."""
    pairs = map(tuple, (stride, padding, dilation))
    return _differentiate((grad, x, weight), *pairs, channels_last, of_x, of_weight)


def _empty_results(grad: Tensor, x: Tensor, weight: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    *_, channels_last, of_x, of_weight = options
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x_grad = torch.empty_like(x, memory_format=layout) if of_x else x.new_empty(0)
    return x_grad, weight.new_empty(weight.shape if of_weight else (0,))


gradients = library.register("conv_depthwise_backward", _with_kernels, fake=_empty_results)
