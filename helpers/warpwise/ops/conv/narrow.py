"""Plans for layers with a large filter and very few channels on one side (conv/narrow.cuh)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.arguments import CUDA_TYPES
from warpwise.ops.conv import in_pytorch, problem, tiling
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, Pair
from warpwise.ops.conv.plan import Plan

DEPTH = 32  # the narrow side's channels, times the filter's columns, must fit in this
SMALLEST_FILTER, LARGEST_FILTER = 5, 9  # in each direction

_LINE_BYTES = 2 * DEPTH
_MOMENTS_BYTES = 12
_MERGING_THREADS = 256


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
    """Whether these kernels suit a layer that has `channels` on its narrow side."""
    return (
        (stride, dilation, groups) == ((1, 1), (1, 1), 1)
        and all(SMALLEST_FILTER <= side <= LARGEST_FILTER for side in filter_size)
        and channels * filter_size[1] <= DEPTH
    )


def _runs_on(layer: Layer, gpu: Gpu) -> bool:
    return tiling.uses_tensor_cores(layer.dtype, gpu, tf32_allowed=False)


def has_narrow_input(layer: Layer, x: Tensor) -> bool:
    return (
        fits(layer.in_channels, layer.filter_size, layer.stride, layer.dilation, layer.groups)
        and _runs_on(layer, jit.gpu_of(x.device))
        and layer.upsample == 1
        and layer.channels_last
        and layer.out_channels % layer.chunk_values == 0
        and layer.size[1] * x.stride(3) <= INDEX_LIMIT
    )


def _kernel(file: str, name: str, layer: Layer, tiles: NarrowTiling, **defines: Any) -> jit.Kernel:
    return jit.course_kernel(
        f"conv/{file}",
        name,
        ELEMENT=CUDA_TYPES[layer.dtype],
        REFLECT=int(layer.reflect),
        FILTER_HEIGHT=layer.filter_size[0],
        TILE_ROWS=tiles.rows,
        TILE_COLUMNS=tiles.columns,
        WARP_ROWS=tiles.warp_rows,
        MIN_BLOCKS=tiles.min_blocks,
        **defines,
    )


class NarrowInputPlan(Plan):
    """`conv_instance_norm` in two passes, of which the first is narrow_input.cu."""

    def __init__(self, layer: Layer, x: Tensor, weight: Tensor) -> None:
        super().__init__(layer, x, weight, tf32_allowed=False, statistics=True)
        self.in_pytorch = partial(in_pytorch.conv_instance_norm, layer)
        tiles = choose(self.gpu)
        self.tiles_in_plane = tiles.in_plane(layer, tiles.columns)
        planes = layer.images * layer.out_channels

        # Nothing is packed, so scratch holds only statistics.
        scratch = problem.Scratch()
        scratch.reserve(planes * self.tiles_in_plane * _MOMENTS_BYTES)
        self.problem.merged_at = scratch.reserve(planes * problem.STATISTICS_BYTES)
        self.scratch_bytes, self.problem_bytes = scratch.bytes, bytes(self.problem)

        blocks = layer.images * ceil_div(layer.out_channels, DEPTH) * self.tiles_in_plane
        first = _kernel("narrow_input.cu", "narrow_input", layer, tiles)
        self.first_pass = first[blocks, tiles.threads, tiles.line_bytes(layer.filter_size[0])]
        merge = _kernel("narrow_input.cu", "merge_moments", layer, tiles)
        self.merge = merge[planes, _MERGING_THREADS]
        finer = self.tiling.for_second_pass()
        second = self.kernel("second_pass.cu", "second_pass", finer)
        self.second_pass = second[self.blocks, finer.threads]

    def run(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,  # moves a plane and its mean alike, so the kernels never see it
        gamma: Tensor | None,
        beta: Tensor | None,
        residual: Tensor | None,
    ) -> Tensor:
        y, scratch = self.new_output(x), self.new_scratch(x)
        self.first_pass.unchecked(x, weight, y, scratch, self.problem_bytes)
        self.merge.unchecked(scratch, self.tiles_in_plane, self.problem_bytes)
        gamma = None if gamma is None else gamma.contiguous()
        beta = None if beta is None else beta.contiguous()
        residual = None if residual is None else self.like_output(residual)
        self.second_pass.unchecked(y, gamma, beta, residual, scratch, self.problem_bytes)
        return y


class NarrowOutputPlan(Plan):
    """A convolution with a bias and no norm, in one launch of narrow_output.cu."""

    def __init__(self, layer: Layer, x: Tensor, weight: Tensor) -> None:
        _check_narrow_output(layer, jit.gpu_of(x.device))
        super().__init__(layer, x, weight, tf32_allowed=False, statistics=False)
        self.in_pytorch = partial(in_pytorch.narrow_conv, layer)
        self.problem_bytes = bytes(self.problem)
        if not self.blocks:
            return
        tiles, (height, width) = choose(self.gpu), layer.filter_size
        kernel = _kernel(
            "narrow_output.cu",
            "narrow_output",
            layer,
            tiles,
            OUT_CHANNELS=layer.out_channels,
            FILTER_WIDTH=width,
            CHANNELS_LAST=int(layer.channels_last),
        )
        blocks = layer.images * tiles.in_plane(layer, tiles.columns - (width - 1))
        part_bytes = 4 * layer.out_channels * width * (tiles.rows * tiles.columns + 4)
        self.launch = kernel[blocks, tiles.threads, max(tiles.line_bytes(height), part_bytes)]

    def run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        y = self.new_output(x)
        if not self.blocks:
            return y
        scratch = None
        if self.pack:
            scratch = self.new_scratch(x)
            self.pack.unchecked(x, weight, scratch, self.problem_bytes)
        bias = None if bias is None else bias.contiguous()
        self.launch.unchecked(x, weight, bias, y, scratch, self.problem_bytes)
        return y


def _check_narrow_output(layer: Layer, gpu: Gpu) -> None:
    if not _runs_on(layer, gpu):
        allowed = torch.float16 if gpu.capability < 80 else f"{torch.float16} or {torch.bfloat16}"
        raise TypeError(f"x must be {allowed} on the {gpu.name}, not {layer.dtype}")
    if not fits(layer.out_channels, layer.filter_size, layer.stride, layer.dilation, layer.groups):
        raise ValueError(
            f"a narrow convolution has a filter of {SMALLEST_FILTER} to {LARGEST_FILTER} each way, "
            f"at most {DEPTH} out channels × filter columns, and a stride, dilation and groups of 1"
        )
