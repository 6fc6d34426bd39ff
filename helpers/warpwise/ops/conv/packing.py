"""Whether an operand can be read as it lies, and the copy that it gets if not (conv/pack.cuh)."""

from ctypes import c_int, c_int64
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, Pair

NOWHERE = -1
_FEW_CHUNKS = 2  # in a pixel: they would leave most of a warp idle that went along them
_WARPS = 8  # in a block

Steps = tuple[int, int, int, int]  # in chunks, from one image, group, row and pixel to the next
Copies = tuple[bool, bool]  # whether x gets a copy, and whether the weight does
Operand = jit.struct(
    packed_at=c_int64,
    strides=c_int64 * 4,
    outer=c_int64,
    groups=c_int,
    channels=c_int,
    height=c_int,
    width=c_int,
    pixel_chunks=c_int,
)


def strides_of(x: Tensor, layer: Layer) -> tuple[int, int, int, int]:
    """The stride of a dimension of size 1 can be anything, and is never used. Here it is 0."""
    sizes, steps = (*x.shape[:2], *layer.size), (1, 1, *layer.sampling)
    image, channel, row, pixel = (
        stride * step if size > 1 else 0
        for size, stride, step in zip(sizes, x.stride(), steps, strict=True)
    )
    return image, channel, row, pixel


def operands(layer: Layer, x: Tensor, weight: Tensor, input_at: int, weight_at: int) -> Any:
    of_x = len(x), layer.groups, layer.in_channels, *layer.size
    of_weight = len(weight), 1, layer.in_channels, *layer.filter_size
    return (
        Operand(input_at, strides_of(x, layer), *of_x, layer.tap_chunks),
        Operand(weight_at, weight.stride(), *of_weight, layer.tap_chunks),
    )


def warps(layer: Layer, *both: Any) -> int:
    """How many warps the packing of these operands can keep busy; 0 if there is none."""
    return sum(
        ceil_div(each.outer * each.groups * each.height * each.width, 16)
        * ceil_div(layer.tap_chunks, 8)
        for each in both
        if each.packed_at != NOWHERE
    )


def launch(plan: Plan, layer: Layer, tensor_cores: bool, tensors: Any, both: Any) -> None:
    """`tensors` are x, the weight, and the memory for each one's copy."""
    if count := warps(layer, *both):
        types = {"ELEMENT": layer.dtype, "TENSOR_CORES": tensor_cores}
        along_channels = layer.tap_chunks > _FEW_CHUNKS and any(
            each.packed_at != NOWHERE and each.strides[1] == 1 for each in both
        )
        kernel = jit.course_kernel("conv/pack.cu", "pack", along_channels, **types)
        plan.launch(kernel[ceil_div(count, _WARPS), 32 * _WARPS], *tensors, *both, layer.tap_chunks)


def for_tma(
    plan: Plan, layer: Layer, x: Tensor, weight: Tensor, copies: Copies, pitches: Pair
) -> tuple[Tensor, Tensor]:
    """Both operands as a tensor map can describe them, with `pitches` chunks to a pixel."""
    both = operands(layer, x, weight, *(0 if each else NOWHERE for each in copies))
    made: list[Tensor | None] = []
    for each, pitch in zip(both, pitches, strict=True):
        each.pixel_chunks = pitch
        size = 16 * each.outer * each.groups * each.height * each.width * pitch
        made.append(None if each.packed_at == NOWHERE else plan.empty((size,), torch.int8))
    launch(plan, layer, True, (x, weight, *made), both)
    return x if made[0] is None else made[0], weight if made[1] is None else made[1]


def has_whole_chunks(tensor: Tensor, layer: Layer) -> bool:
    return layer.in_channels % layer.chunk_values == 0 and tensor.data_ptr() % 16 == 0


def is_packed(weight: Tensor, layer: Layer) -> bool:
    return has_whole_chunks(weight, layer) and weight.permute(0, 2, 3, 1).is_contiguous()


def packed_steps(layer: Layer, pitch: int = 0) -> Steps:
    pixel = pitch or layer.tap_chunks
    row = layer.size[1] * pixel
    group = layer.size[0] * row
    return layer.groups * group, group, row, pixel


def steps_in_place(x: Tensor, layer: Layer) -> Steps | None:
    """None unless x can be read as it lies."""
    image, channel, row, pixel = strides_of(x, layer)
    values = layer.chunk_values
    if channel != 1 or not has_whole_chunks(x, layer):
        return None
    if image % values or row % values or pixel % values:
        return None
    if (layer.size[0] * row + layer.size[1] * pixel) // values + layer.tap_chunks > INDEX_LIMIT:
        return None
    return image // values, layer.tap_chunks, row // values, pixel // values


def steps_for_tma(x: Tensor, layer: Layer) -> Steps | None:
    """A tensor map cannot repeat what it describes."""
    repeats = any(size > 1 and not step for size, step in zip(x.shape, x.stride(), strict=True))
    return None if repeats else steps_in_place(x, layer)
