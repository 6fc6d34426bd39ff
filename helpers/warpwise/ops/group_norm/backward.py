"""GroupNorm's gradients, by kernels/transformer/group_norm_backward.cu."""

import math
from collections.abc import Sequence
from ctypes import c_int, c_uint
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu, Plan
from warpwise.jit.gradients import Gradients
from warpwise.jit.rounding import ceil_div, next_power_of_two, round_up
from warpwise.ops.common import library
from warpwise.ops.common.layouts import (
    affine_dtype,
    affine_pair,
    empty_in_layout_of,
    is_channels_last,
    layout_of,
)
from warpwise.ops.common.limits import (
    GOOD_THREADS,
    LANES_BLOCK_THREADS,
    MAX_THREADS,
    VECTOR_BYTES,
    WARP,
)
from warpwise.ops.common.offsets import FastDivmod, alignment_of, check_steps, fast_divmod
from warpwise.ops.instance_norm import tiles
from warpwise.ops.instance_norm.paths import Problem

_FILE = "transformer/group_norm_backward.cu"
_BATCH = 4  # as in that file
_FEWEST_RAGGED_PIXELS = 128  # in a smaller plane, the lanes for its loose values would be idle
_Grouping = jit.struct(channels=FastDivmod, group_channels=FastDivmod)
_Planes = jit.struct(
    subwarps=c_uint, lanes=c_int, pixels=c_int, part_pixels=c_int, parts=FastDivmod
)


def gradients(inputs: Sequence[Any], needed: Sequence[bool], grad: Tensor) -> Gradients:
    x, groups, weight, bias, _, silu, statistics = inputs
    x_grad, weight_grad, bias_grad = _operator(x, grad, weight, bias, statistics, groups, silu)
    weight_grad = weight_grad.to(weight.dtype) if needed[2] else None
    bias_grad = bias_grad.to(bias.dtype) if needed[3] else None
    return x_grad if needed[0] else None, None, weight_grad, bias_grad, None, None


@jit.planned
def differentiate(
    plan: Plan,
    x: Tensor,
    grad: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor,
    groups: int,
    silu: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    batch, channels, pixels = x.shape[0], x.shape[1], math.prod(x.shape[2:])
    last, layout = is_channels_last(x), layout_of(x)
    x_grad = plan.empty(x.shape, x.dtype, layout)
    weight, bias, dtype = affine_pair(plan, x, weight, bias)
    totals = [(plan.empty if x.numel() else plan.zeros)((channels,), dtype) for _ in range(2)]
    if x.numel() == 0:
        return x_grad, totals[0], totals[1]
    x, grad = plan.contiguous(x, layout), plan.contiguous(grad, layout)
    problem = Problem(batch, channels, pixels, x.dtype, dtype, last, alignment_of(x, grad))
    check_steps(problem.planes, "planes")
    width, parts, grid_and_block, sharing = (_in_tiles if last else _in_planes)(problem, plan.gpu)
    pieces = "tiles" if last else "planes"

    grouping = _Grouping(fast_divmod(channels), fast_divmod(channels // groups))
    shared = x, grad, weight, bias, plan.contiguous(statistics, aligned=True), grouping, sharing
    partials = plan.empty((problem.planes, parts, 2), torch.float32)
    kernel = jit.course_kernel(_FILE, f"sum_{pieces}", x.dtype, dtype, width, silu)
    plan.launch(kernel[grid_and_block], *shared, partials)

    means = plan.empty((batch, groups, 2), torch.float32)
    terms = parts * max(batch, channels // groups)
    threads = min(round_up(max(ceil_div(terms, 4), min(terms, GOOD_THREADS)), WARP), MAX_THREADS)
    launch = jit.course_kernel(_FILE, "finish_sums", dtype)[batch * groups + channels, threads]
    sizes = fast_divmod(parts), batch, float(channels // groups * pixels)
    plan.launch(launch, partials, weight, grouping, *sizes, means, *totals)

    kernel = jit.course_kernel(_FILE, f"differentiate_{pieces}", x.dtype, dtype, width, silu)
    plan.launch(kernel[grid_and_block], *shared, means, x_grad)
    return x_grad, totals[0], totals[1]


# A vector's width, a plane's parts, the grid and the block, and the struct that describes them.
_Sharing = tuple[int, int, tuple[int, int], Any]


def _in_planes(problem: Problem, gpu: Gpu) -> _Sharing:
    width = math.gcd(problem.width, problem.size)
    if width * problem.dtype.itemsize < VECTOR_BYTES // 2 and problem.size >= _FEWEST_RAGGED_PIXELS:
        width = problem.width  # with loose values at a plane's ends, and a lane for each
    vectors = ceil_div(problem.size, width)
    fewest_lanes = 2 * width if problem.size % width else 1
    lanes = min(WARP, next_power_of_two(max(ceil_div(vectors, _BATCH), fewest_lanes)))
    # A thread takes one batch, or a few once there are enough threads to fill the GPU many times.
    threads = gpu.multiprocessors * gpu.threads_per_multiprocessor
    batches = min(max(problem.planes * vectors // (4 * _BATCH * threads), 1), 4)
    part_vectors = lanes * _BATCH * batches
    parts = ceil_div(vectors, part_vectors)
    subwarps = check_steps(problem.planes * parts, "subwarps")
    blocks = ceil_div(subwarps * lanes, LANES_BLOCK_THREADS)
    planes = _Planes(subwarps, lanes, problem.size, part_vectors * width, fast_divmod(parts))
    return width, parts, (blocks, LANES_BLOCK_THREADS), planes


def _in_tiles(problem: Problem, gpu: Gpu) -> _Sharing:
    path = tiles.choose_two_launches(problem, gpu, resident=2)
    blocks, tiling = tiles.describe(problem, path)
    return path.width, path.parts, (blocks, path.threads), tiling


def _with_kernels(
    x: Tensor,
    grad: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor,
    groups: int,
    silu: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    return differentiate((x, grad, weight, bias, statistics), groups, silu)


def _empty_results(
    x: Tensor, grad: Tensor, weight: Tensor | None, bias: Tensor | None, *others: object
) -> tuple[Tensor, ...]:
    totals = (x.new_empty(x.shape[1], dtype=affine_dtype(x, weight, bias)) for _ in range(2))
    return empty_in_layout_of(x, x.shape), *totals


_operator = library.register("group_norm_backward", _with_kernels, fake=_empty_results)
