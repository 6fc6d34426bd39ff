"""Plans for layers with a large filter and very few out channels (conv/narrow_output.cu)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu, Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.conv import tiling
from warpwise.ops.conv.layer import Layer, Pair
from warpwise.ops.conv.portable import Convolution

DEPTH = 32  # the out channels, times the filter's columns, must fit in this
SMALLEST_FILTER, LARGEST_FILTER = 5, 9  # in each direction

_LINE_BYTES = 2 * DEPTH


@dataclass(frozen=True)
class NarrowTiling:
    rows: int
    columns: int
    warp_rows: int
    min_blocks: int  # per SM: the compiler must leave registers for so many

    @property
    def threads(self) -> int:
        return 32 * (self.rows // self.warp_rows) * (self.columns // 16)

    def line_bytes(self, filter_height: int) -> int:
        pixels = (self.rows + filter_height - 1) * self.columns
        return (pixels + filter_height * DEPTH) * _LINE_BYTES

    def in_plane(self, layer: Layer, step: int) -> int:
        """How many tiles cover a plane, if neighbours start `step` columns apart."""
        height, width = layer.out_size
        return ceil_div(height, self.rows) * ceil_div(width, step)


def choose(gpu: Gpu) -> NarrowTiling:
    """Two blocks to an SM where they fit, so that one loads while the other computes."""
    if gpu.shared_bytes_per_multiprocessor >= 160 * 1024:
        return NarrowTiling(16, 32, warp_rows=4, min_blocks=2)
    return NarrowTiling(12, 32, warp_rows=4, min_blocks=1)


def fits(channels: int, filter_size: Pair, stride: Pair, dilation: Pair, groups: int) -> bool:
    """Whether the kernel suits a layer with so many out channels."""
    return (
        (stride, dilation, groups) == ((1, 1), (1, 1), 1)
        and all(SMALLEST_FILTER <= side <= LARGEST_FILTER for side in filter_size)
        and channels * filter_size[1] <= DEPTH
    )


def with_narrow_output(plan: Plan, layer: Layer, tensors: Any, settings: Any) -> Tensor:
    """A convolution with a bias and no norm, in one launch of narrow_output.cu."""
    _check_narrow_output(layer, plan.gpu)
    x, weight, bias = tensors
    y = plan.empty(layer.out_shape, layer.dtype, layer.layout)
    if not layer.images:
        return y
    # The kernel takes the implicit GEMM's arguments, but ignores those that count its tiles.
    any_tiling = tiling.candidates(layer, plan.gpu, tensor_cores=True)[0]
    conv = Convolution(plan, layer, any_tiling, x, weight, measures=False)
    conv.pack()
    tiles, (height, width) = choose(plan.gpu), layer.filter_size
    kernel = jit.course_kernel(
        "conv/narrow_output.cu",
        "narrow_output",
        ELEMENT=layer.dtype,
        REFLECT=layer.reflect,
        FILTER_HEIGHT=height,
        TILE_ROWS=tiles.rows,
        TILE_COLUMNS=tiles.columns,
        WARP_ROWS=tiles.warp_rows,
        MIN_BLOCKS=tiles.min_blocks,
        OUT_CHANNELS=layer.out_channels,
        FILTER_WIDTH=width,
        CHANNELS_LAST=layer.channels_last,
    )
    blocks = layer.images * tiles.in_plane(layer, tiles.columns - (width - 1))
    part_bytes = 4 * layer.out_channels * width * (tiles.rows * tiles.columns + 4)
    launch = kernel[blocks, tiles.threads, max(tiles.line_bytes(height), part_bytes)]
    plan.launch(launch, x, weight, plan.contiguous(bias), y, conv.scratch, conv.problem)
    return y


def _check_narrow_output(layer: Layer, gpu: Gpu) -> None:
    if not tiling.uses_tensor_cores(layer.dtype, gpu, tf32_allowed=False):
        allowed = torch.float16 if gpu.capability < 80 else f"{torch.float16} or {torch.bfloat16}"
        raise TypeError(f"x must be {allowed} on the {gpu.name}, not {layer.dtype}")
    if not fits(layer.out_channels, layer.filter_size, layer.stride, layer.dilation, layer.groups):
        raise ValueError(
            f"a narrow convolution has a filter of {SMALLEST_FILTER} to {LARGEST_FILTER} each way, "
            f"at most {DEPTH} out channels × filter columns, and a stride, dilation and groups of 1"
        )
