"""GroupNorm. Groups are staged in shared memory, or measured as instance norm's planes are."""

import math
import struct
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common import library
from warpwise.ops.common.arguments import (
    check_eps,
    check_floating,
    check_integer,
    check_parameter,
    check_shape,
)
from warpwise.ops.common.launching import REMEMBERED_SHAPES, Run, bind, instance
from warpwise.ops.common.layouts import (
    affine_pair,
    empty_in_layout_of,
    is_channels_last,
    without_gaps,
)
from warpwise.ops.common.limits import GOOD_THREADS, VECTOR_BYTES, WARP
from warpwise.ops.common.offsets import alignment_of, check_size, check_steps, fast_divmod
from warpwise.ops.group_norm import staged
from warpwise.ops.instance_norm import paths
from warpwise.ops.instance_norm.choice import choose_path
from warpwise.ops.instance_norm.paths import TILE_THREADS, Affine, Problem, empty_moments


def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    silu: bool = False,
) -> Tensor:
    """`F.group_norm`, and then SiLU if `silu` is true, without writing what lies between them.

    Args:
        x: [batch, channels, ...]. A view that is neither contiguous nor, with four dimensions,
            channels-last costs a copy first.
        groups: divides channels. Each run of channels / groups channels shares a mean and variance.
        weight: [channels], in x's dtype or float32. None means 1.
        bias: [channels], in x's dtype or float32. None means 0.
        eps: added to the variance, which is the biased one.

    Returns:
        A new tensor with x's shape and dtype, channels-last if x is.

    The accuracy is as for `instance_norm` with a group for a plane. x is read once if a group fits
    on the chip: for channels-last, in the shared memory of a block or a cluster.
    """
    check_floating("x", x)
    if x.ndim < 2:
        raise ValueError(f"x must have shape [batch, channels, ...], not {list(x.shape)}")
    check_integer("groups", groups, 1)
    if x.shape[1] % groups:
        raise ValueError(f"x's {x.shape[1]} channels do not divide into {groups} groups")
    for name, tensor in (("weight", weight), ("bias", bias)):
        check_parameter(name, tensor, x)
        check_shape(name, tensor, (x.shape[1],))
    check_eps(eps)
    return _group_norm(x, groups, weight, bias, float(eps), bool(silu))


def _empty_result(x: Tensor, *others: object) -> Tensor:
    return empty_in_layout_of(x, x.shape)


def _with_kernels(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, silu: bool
) -> Tensor:
    y = _empty_result(x)
    if y.numel():
        prepare = prepare_channels_last if is_channels_last(x) else prepare_contiguous
        x = without_gaps(x)
        weight, bias, affine_dtype = affine_pair(x, weight, bias)
        gpu = jit.gpu_of(x.get_device())
        run = prepare(x.shape, groups, x.dtype, affine_dtype, alignment_of(x), silu, gpu)
        run(x, y, weight, bias, eps)
    return y


@lru_cache(REMEMBERED_SHAPES)
def prepare_contiguous(
    shape: torch.Size,
    groups: int,
    dtype: torch.dtype,
    affine_dtype: torch.dtype,
    alignment: int,
    silu: bool,
    gpu: Gpu,
) -> Run:
    channels, pixels = shape[1] // groups, math.prod(shape[2:])
    size = check_size(channels * pixels, "a group")
    alignment = math.gcd(alignment, pixels * dtype.itemsize)  # no vector may straddle two channels
    problem = Problem(shape[0], groups, size, dtype, affine_dtype, False, alignment)
    planes, width = check_steps(problem.planes, "groups"), problem.width
    path = choose_path(problem, gpu)
    # Where one block's registers are too few, shared memory is the next quickest place.
    may_stage = alignment == VECTOR_BYTES and not isinstance(path, paths.ByLanes | paths.ByBlock)
    if may_stage and (staging := staged.for_contiguous(planes, size * dtype.itemsize, gpu)):
        return staged.prepare(staging, shape, groups, dtype, affine_dtype, silu)
    if isinstance(path, paths.ByLanes):
        path = paths.ByBlock(WARP, ceil_div(size, WARP * width))
    assert not isinstance(path, paths.BySlab | paths.ByTile)

    parameters = dtype, affine_dtype, width, path.vectors, silu
    layout = fast_divmod(groups) + fast_divmod(pixels) + struct.pack("<2i", channels, size // width)
    chunks = ceil_div(size, path.threads * path.vectors * width)

    if isinstance(path, paths.ByBlock):
        kernel = instance("group_norm.cu", "groups_by_block", *parameters)
        return bind(kernel[planes, path.threads], layout)

    if isinstance(path, paths.ByCluster):
        kernel = instance("group_norm_cluster.cu", "groups_by_cluster", *parameters, path.blocks)
        return bind(kernel[planes * path.blocks, path.threads], layout)

    if isinstance(path, paths.Cooperative):
        kernel = instance("group_norm.cu", "groups_together", *parameters)
        together = kernel.cooperative[path.planes_at_once * chunks, path.threads].unchecked

        def run_together(x: Tensor, y: Tensor, weight: Affine, bias: Affine, eps: float) -> None:
            partials = empty_moments(x, planes * chunks)
            arrived = x.new_zeros(planes, dtype=torch.int32)
            together(x, y, weight, bias, eps, layout, planes, chunks, partials, arrived)

        return run_together

    parts = min(chunks, path.threads)  # so that a thread has at most one partial to merge
    first = problem.measuring_kernel("split.cu", "measure_parts", path.vectors)
    second = instance("group_norm.cu", "groups_in_chunks", *parameters)
    measure = bind(first[planes * parts, path.threads], size, parts, chunks)
    normalize = bind(second[planes * chunks, path.threads], parts, fast_divmod(chunks))

    def run_split(x: Tensor, y: Tensor, weight: Affine, bias: Affine, eps: float) -> None:
        partials = empty_moments(x, planes * parts)
        measure(x, partials)
        normalize(x, y, weight, bias, eps, layout, partials)

    return run_split


@lru_cache(REMEMBERED_SHAPES)
def prepare_channels_last(
    shape: torch.Size,
    groups: int,
    dtype: torch.dtype,
    affine_dtype: torch.dtype,
    alignment: int,
    silu: bool,
    gpu: Gpu,
) -> Run:
    batch, channels, pixels = shape[0], shape[1], shape[2] * shape[3]
    check_size(channels // groups * pixels, "a group")
    staging = staged.for_channels_last(shape, groups, dtype.itemsize, gpu)
    if staging and alignment == VECTOR_BYTES:
        return staged.prepare(staging, shape, groups, dtype, affine_dtype, silu)

    problem = Problem(batch, channels, pixels, dtype, affine_dtype, True, alignment)
    path = choose_path(problem, gpu)
    assert isinstance(path, paths.BySlab | paths.ByTile)
    part_pixels = path.pixels if isinstance(path, paths.ByTile) else pixels
    parts = ceil_div(pixels, part_pixels)
    blocks = batch * parts * ceil_div(channels, path.slab)
    tiling = channels, pixels, parts, part_pixels

    file = "group_norm_channels_last.cu"
    first = problem.measuring_kernel("channels_last.cu", "measure_tiles", path.slab)
    second = instance(file, "merge_groups", dtype, affine_dtype)
    third = instance(file, "normalize_pixels", dtype, problem.width, path.slab, silu)
    measure = bind(first[blocks, TILE_THREADS], *tiling)
    merge = bind(
        second[batch * groups, GOOD_THREADS], groups, channels // groups, pixels, fast_divmod(parts)
    )
    normalize = bind(third[blocks, TILE_THREADS], *tiling)

    def run(x: Tensor, y: Tensor, weight: Affine, bias: Affine, eps: float) -> None:
        partials = empty_moments(x, problem.planes * parts)
        normalizers = empty_moments(x, problem.planes)  # a Normalizer has three floats too
        measure(x, partials)
        merge(x, partials, normalizers, weight, bias, eps)
        normalize(x, y, normalizers)

    return run


def _with_torch(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, silu: bool
) -> Tensor:
    batch, channels, pixels = x.shape[0], x.shape[1], math.prod(x.shape[2:])
    rows = x.float().reshape(batch, groups, channels // groups * pixels)
    y = F.layer_norm(rows - rows[..., :1].detach(), rows.shape[2:], eps=eps)
    y = y.reshape(batch, channels, pixels)
    y = y if weight is None else y * weight[:, None]
    y = y if bias is None else y + bias[:, None]
    return (F.silu(y) if silu else y).to(x.dtype).reshape(x.shape)


_group_norm = library.register(
    "group_norm", _with_kernels, fake=_empty_result, in_pytorch=_with_torch
)
