"""The launches of instance norm's forward pass, for each path."""

import math
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.layouts import affine_pair
from warpwise.ops.common.limits import WARP
from warpwise.ops.common.offsets import alignment_of
from warpwise.ops.instance_norm import paths, tiles
from warpwise.ops.instance_norm.choice import candidates, choose_path
from warpwise.ops.instance_norm.paths import Path, Problem, empty_moments

_RESIDENT, _STAGED = "instance_norm/resident.cu", "instance_norm/staged.cu"
_CHANNELS_LAST = "instance_norm/channels_last.cu"
_RESIDENT_SLABS = "instance_norm/channels_last_resident.cu"


def has_channels_innermost(x: Tensor) -> bool:
    if x.is_contiguous():
        return False
    return x.is_contiguous(memory_format=torch.channels_last) or x.stride(1) == 1 < x.shape[1]


def result_strides(x: Tensor) -> list[int]:
    """Those of the one of the kernels' two layouts that is nearer to x's."""
    inner_first = list(reversed(range(x.ndim)))
    if has_channels_innermost(x):
        inner_first = [1, *inner_first[:-2], 0]
    strides = [0] * x.ndim
    step: Any = 1  # symbolic, when torch.compile asks
    for dim in inner_first:
        strides[dim], step = step, step * torch.sym_max(x.shape[dim], 1)
    return strides


def in_layout_of(plan: Plan, x: Tensor, result: Tensor, last: bool) -> Tensor:
    """x, or a copy if it is not laid out as the result is. `last` says which layout that has."""
    return x if (x.movedim(1, -1) if last else x).is_contiguous() else plan.copy(x, result.stride())


@jit.planned
def normalize(
    plan: Plan,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    path: Path | None = None,
) -> Tensor:
    y = plan.empty(x.shape, x.dtype, result_strides(x))
    if y.numel() == 0:
        return y
    last = has_channels_innermost(x)
    x = in_layout_of(plan, x, y, last)
    weight, bias, affine_dtype = affine_pair(plan, x, weight, bias)
    batch, channels, size = x.shape[0], x.shape[1], math.prod(x.shape[2:])
    problem = Problem(batch, channels, size, x.dtype, affine_dtype, last, alignment_of(x))
    path = path or plan.choose(
        choose_path(problem, plan.gpu), lambda: candidates(problem, plan.gpu)
    )
    launch(plan, problem, path, (x, y, weight, bias), eps)
    return y


def launch(plan: Plan, problem: Problem, path: Path, tensors: tuple[Any, ...], eps: float) -> None:
    """`tensors` is x, y, the weight and the bias."""
    x, planes, size = tensors[0], problem.planes, problem.size
    shared, types = (*tensors, problem.channels, size, eps), (problem.dtype, problem.affine_dtype)
    match path:
        case paths.ByLanes(lanes, vectors, width):
            constants = width or problem.width, vectors, lanes
            kernel = jit.course_kernel(_RESIDENT, "normalize_by_lanes", *types, *constants)
            plan.launch(kernel[path.grid_and_block(planes)], *shared, planes)

        case paths.ByBlock(threads, vectors):
            kernel = problem.kernel("resident.cu", "normalize_by_block", vectors)
            plan.launch(kernel[planes, threads], *shared)

        case paths.ByCluster(blocks, threads, vectors):
            kernel = problem.kernel("cluster.cu", "normalize_by_cluster", vectors, blocks)
            chunk_size = threads * vectors * problem.width
            plan.launch(kernel[planes * blocks, threads], *shared, chunk_size)

        case paths.Together(parts, threads, planes_at_once):
            partials = empty_moments(plan, planes * parts)
            arrived = plan.zeros((planes,), torch.int32)
            kernel = jit.course_kernel(_STAGED, "normalize_together", *types)
            together = kernel.cooperative[
                planes_at_once * parts, threads, path.shared_bytes(problem)
            ]
            plan.launch(together, *shared, planes, parts, partials, arrived)

        case paths.Staged(blocks, threads):
            kernel = jit.course_kernel(_STAGED, "normalize_staged", *types, blocks)
            plan.launch(kernel[planes * blocks, threads, path.shared_bytes(problem)], *shared)

        case paths.Split(threads, vectors):
            parts, chunks = path.parts_and_chunks(problem)
            partials = measure_parts(plan, problem, path, x)
            kernel = problem.kernel("split.cu", "normalize_chunks", vectors)
            plan.launch(kernel[planes * chunks, threads], *shared, partials, parts, chunks)

        case paths.ResidentSlab(width, columns, warps, blocks):
            table = width, path.vectors(size), columns, warps, blocks
            kernel = jit.course_kernel(_RESIDENT_SLABS, "normalize_resident_slabs", *types, *table)
            grid = ceil_div(problem.channels, path.slab) * blocks, problem.batch
            plan.launch(kernel[grid, warps * WARP], *shared)

        case paths.BySlab(width, _, threads, parts):
            blocks, tiling = tiles.describe(problem, path)
            kernel = jit.course_kernel(_CHANNELS_LAST, "normalize_slabs", *types, width, parts)
            plan.launch(kernel[blocks, threads], *tensors, eps, tiling)

        case paths.ByTile(width, _, threads):
            blocks, tiling = tiles.describe(problem, path)
            partials = measure_tiles(plan, problem, path, x)
            kernel = jit.course_kernel(_CHANNELS_LAST, "normalize_tiles", *types, width)
            plan.launch(kernel[blocks, threads], *tensors, eps, tiling, partials)


def measure_parts(plan: Plan, problem: Problem, path: paths.Split, x: Tensor) -> Tensor:
    """Returns the moments of each part of each plane."""
    parts, chunks = path.parts_and_chunks(problem)
    partials = empty_moments(plan, problem.planes * parts)
    kernel = problem.measuring_kernel("split.cu", "measure_parts", path.vectors)
    launch = kernel[problem.planes * parts, path.threads]
    plan.launch(launch, x, partials, problem.size, parts, chunks)
    return partials


def measure_tiles(plan: Plan, problem: Problem, path: paths.ByTile, x: Tensor) -> Tensor:
    """Returns the moments of each part of each plane."""
    blocks, tiling = tiles.describe(problem, path)
    partials = empty_moments(plan, problem.planes * path.parts * path.copies)
    kernel = jit.course_kernel(_CHANNELS_LAST, "measure_tiles", problem.dtype, path.width)
    plan.launch(kernel[blocks, path.threads], x, partials, tiling)
    return partials
