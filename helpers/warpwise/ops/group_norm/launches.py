"""GroupNorm's launches. A group takes the path that a plane of its size would in instance norm."""

import math
from ctypes import c_int
from functools import partial
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.layouts import affine_pair, is_channels_last, layout_of
from warpwise.ops.common.limits import GOOD_THREADS, VECTOR_BYTES, WARP
from warpwise.ops.common.offsets import (
    FastDivmod,
    alignment_of,
    check_size,
    check_steps,
    fast_divmod,
)
from warpwise.ops.group_norm import staged
from warpwise.ops.instance_norm import paths, tiles
from warpwise.ops.instance_norm.choice import choose_path
from warpwise.ops.instance_norm.forward import measure_parts, measure_tiles
from warpwise.ops.instance_norm.paths import Problem, empty_moments

_Groups = jit.struct(per_image=FastDivmod, pixels=FastDivmod, channels=c_int, values=c_int)
STATISTICS_FLOATS = 4  # in a Statistics of statistics.cuh
_FILE, _STAGED = "transformer/group_norm.cu", "transformer/group_norm_staged.cu"


@jit.planned
def normalize(
    plan: Plan,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    groups: int,
    eps: float,
    silu: bool,
) -> tuple[Tensor, Tensor]:
    """The result, and the statistics that the backward pass needs."""
    y = plan.empty(x.shape, x.dtype, layout_of(x))
    statistics = plan.empty((len(x), groups, STATISTICS_FLOATS), torch.float32)
    if y.numel():
        check_size(math.prod(x.shape[1:]) // groups, "a group")
        launch = _for_channels_last if is_channels_last(x) else _for_contiguous
        x = plan.contiguous(x, layout_of(x))
        weight, bias, affine_dtype = affine_pair(plan, x, weight, bias)
        launch(plan, (x, y, weight, bias, eps, statistics), groups, affine_dtype, silu)
    return y, statistics


def _for_contiguous(
    plan: Plan, shared: tuple[Any, ...], groups: int, affine_dtype: torch.dtype, silu: bool
) -> None:
    x = shared[0]
    channels, pixels = x.shape[1] // groups, math.prod(x.shape[2:])
    size = channels * pixels
    alignment = alignment_of(x)
    if pixels < VECTOR_BYTES:  # a vector could span three channels
        alignment = math.gcd(alignment, pixels * x.itemsize)
    problem = Problem(len(x), groups, size, x.dtype, affine_dtype, False, alignment)
    planes, width = check_steps(problem.planes, "groups"), problem.width
    path = choose_path(problem, plan.gpu)
    if isinstance(path, paths.ByLanes):
        path = paths.ByBlock(WARP, ceil_div(size, WARP * width))

    types = x.dtype, affine_dtype
    shared += (_Groups(fast_divmod(groups), fast_divmod(pixels), channels, size),)
    instance = partial(jit.course_kernel, RAGGED=pixels % width > 0)
    match path:
        case paths.ByBlock(threads, vectors):
            kernel = instance(_FILE, "groups_by_block", *types, width, vectors, silu)
            plan.launch(kernel[planes, threads], *shared)

        case paths.ByCluster(blocks, threads, vectors):
            file = "transformer/group_norm_cluster.cu"
            kernel = instance(file, "groups_by_cluster", *types, width, vectors, silu, blocks)
            plan.launch(kernel[planes * blocks, threads], *shared)

        case paths.Together(parts, threads, planes_at_once):
            partials = empty_moments(plan, planes * parts)
            arrived = plan.zeros((planes,), torch.int32)
            kernel = instance(_STAGED, "groups_together", *types, silu)
            shape = planes_at_once * parts, threads, path.shared_bytes(problem)
            plan.launch(kernel.cooperative[shape], *shared, planes, parts, partials, arrived)

        case paths.Staged(blocks, threads):
            kernel = instance(_STAGED, "staged_groups", *types, silu, blocks)
            plan.launch(kernel[planes * blocks, threads, path.shared_bytes(problem)], *shared)

        case paths.Split(threads, vectors):
            parts, chunks = path.parts_and_chunks(problem)
            partials = measure_parts(plan, problem, path, x)
            kernel = instance(_FILE, "groups_in_chunks", *types, width, vectors, silu)
            launch = kernel[planes * chunks, threads]
            plan.launch(launch, *shared, partials, parts, fast_divmod(chunks))


def _for_channels_last(
    plan: Plan, shared: tuple[Any, ...], groups: int, affine_dtype: torch.dtype, silu: bool
) -> None:
    x, y, weight, bias, eps, statistics = shared
    batch, channels, pixels = x.shape[0], x.shape[1], x.shape[2] * x.shape[3]
    staging = staged.for_channels_last(x.shape, groups, x.itemsize, plan.gpu)
    if staging and alignment_of(x) == VECTOR_BYTES:
        staged.launch(plan, staging, shared, groups, x.dtype, affine_dtype, silu)
        return

    problem = Problem(batch, channels, pixels, x.dtype, affine_dtype, True, alignment_of(x))
    path = tiles.choose_two_launches(problem, plan.gpu)
    partials = measure_tiles(plan, problem, path, x)

    file = "transformer/group_norm_channels_last.cu"
    normalizers = empty_moments(plan, problem.planes)  # a Normalizer has three floats too
    merge = jit.course_kernel(file, "merge_groups", x.dtype, affine_dtype)
    sizes = groups, channels // groups, pixels, fast_divmod(path.parts)
    launch = merge[batch * groups, GOOD_THREADS]
    plan.launch(launch, x, partials, normalizers, weight, bias, eps, statistics, *sizes)
    blocks, tiling = tiles.describe(problem, path)
    last = jit.course_kernel(file, "normalize_pixels", x.dtype, path.width, silu)
    plan.launch(last[blocks, path.threads], x, y, normalizers, tiling)
