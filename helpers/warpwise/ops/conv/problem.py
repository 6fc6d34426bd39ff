"""The structs of kernels/conv/problem.cuh, and the layout of the scratch memory."""

from ctypes import c_float, c_int, c_int64
from typing import Any

from torch import Tensor

from warpwise import jit
from warpwise.jit.rounding import round_up
from warpwise.ops.conv import packing
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer
from warpwise.ops.conv.packing import NOWHERE, Operand
from warpwise.ops.conv.tiling import Tiling

STATISTICS_BYTES = 8  # a float2
_CHANNELS_AHEAD = 256  # more than the stages of pointwise.cuh count past the last channel

Problem = jit.struct(
    input=Operand,
    weight=Operand,
    image_chunks=c_int64,
    group_chunks=c_int64,
    y_chunks=c_int,
    x_chunks=c_int,
    tap_chunks=c_int,
    out_channels=c_int,
    out_width=c_int,
    out_pixels=c_int,
    stride=c_int * 2,
    padding=c_int * 2,
    dilation=c_int * 2,
    pixel_tiles=c_int,
    channel_tiles=c_int,
    merged_at=c_int64,
    few_tiles=c_int,
    packs_first=c_int,
    eps=c_float,
    relu=c_int,
)


class Scratch:
    """Hands out places in one allocation."""

    def __init__(self) -> None:
        self.bytes = 0

    def reserve(self, size: int) -> int:
        start = self.bytes
        self.bytes += round_up(size, 128)
        return start


def lay_out(
    layer: Layer, tiling: Tiling, x: Tensor, weight: Tensor, statistics: bool
) -> tuple[Any, int]:
    """The kernels' description of the work, and how many bytes of scratch it needs."""
    scratch = Scratch()
    pixel_tiles, channel_tiles = tiling.tiles_in_group(layer)
    merged_at = NOWHERE
    if statistics:
        scratch.reserve(layer.planes * pixel_tiles * STATISTICS_BYTES)
        merged_at = scratch.reserve(layer.planes * STATISTICS_BYTES)

    input_at = weight_at = NOWHERE
    steps = _steps_of_planes(layer) if tiling.pointwise else packing.steps_in_place(x, layer)
    if steps is None:
        steps = packing.packed_steps(layer)
        input_at = scratch.reserve(16 * layer.images * steps[0])
    if not packing.is_packed(weight, layer):
        weight_at = scratch.reserve(16 * len(weight) * layer.filter_chunks)

    problem = Problem(
        *packing.operands(layer, x, weight, input_at, weight_at),
        *steps,
        layer.tap_chunks,
        layer.out_channels,
        layer.out_size[1],
        layer.out_pixels,
        layer.stride,
        layer.padding_before,
        layer.dilation,
        pixel_tiles,
        channel_tiles,
        merged_at,
        few_tiles=tiling.has_few_tiles(layer),
        eps=layer.eps,
        relu=layer.relu,
    )
    return problem, scratch.bytes


def is_pointwise(layer: Layer, x: Tensor, weight: Tensor) -> bool:
    """Whether kernels/conv/pointwise.cuh can compute this TF32 layer."""
    return (
        (layer.filter_size, layer.out_size) == ((1, 1), layer.size)
        and (layer.stride, layer.sampling, layer.upsample) == ((1, 1), (1, 1), 1)
        and all(
            each.is_contiguous() and packing.has_whole_chunks(each, layer) for each in (x, weight)
        )
        and not layer.channels_last
        and (layer.in_channels + _CHANNELS_AHEAD) * layer.out_pixels <= INDEX_LIMIT
    )


def _steps_of_planes(layer: Layer) -> packing.Steps:
    group = layer.in_channels * layer.out_pixels // layer.chunk_values
    return layer.groups * group, group, 0, 0
