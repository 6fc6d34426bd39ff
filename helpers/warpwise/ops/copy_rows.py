"""Copies between strided views, by kernels/transformer/copy_rows.cu."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from warpwise.jit.gradients import autograd_is_watching
from warpwise.ops.common import library
from warpwise.ops.common.arguments import check_alike, check_rows
from warpwise.ops.common.launching import REMEMBERED_SHAPES, Run, Tiling, bind, instance
from warpwise.ops.common.offsets import alignment_of, vector_offsets_of, vector_width

TILING = Tiling(threads=256, vectors=2)


def copy_rows(destination: Tensor, source: Tensor) -> None:
    """`destination.copy_(source)` for two views of one shape and dtype, with any strides.

        copy_rows(cache[:, :, 100:108], new_keys)

    It is fast when the last dimension is contiguous in both. A source that may overlap the
    destination is copied first. There is no gradient, so a call that would need one is refused.
    """
    check_rows("destination", destination)
    check_alike("source", source, "destination", destination)
    if autograd_is_watching((destination, source)):
        raise RuntimeError("copy_rows has no gradient: detach its inputs, or call it under no_grad")
    # The dispatcher resolves the bit in a source, but not in a destination. Dynamo cannot read it.
    if not is_dynamo_compiling() and destination.is_neg():
        destination, source = torch._neg_view(destination), torch._neg_view(source)
    if library.needs_dispatcher((destination, source)):
        torch.ops.warpwise.copy_rows(destination, source)
    else:
        _copy_into(destination, source)
        # Autograd may have saved the old values.
        torch.autograd.graph.increment_version(destination)


def _copy_into(destination: Tensor, source: Tensor) -> None:
    if destination.numel() == 0:
        return
    if _repeats_elements(destination.shape, destination.stride()):
        raise ValueError(
            f"destination's elements may share memory (shape {list(destination.shape)}, "
            f"strides {list(destination.stride())})"
        )
    if _overlap(destination.untyped_storage(), source.untyped_storage()):
        source = _copied(source)
    _launch(source, destination)


def _overlap(first: torch.UntypedStorage, second: torch.UntypedStorage) -> bool:
    """Two storages can share memory, as those of two slices from NumPy or CuPy do."""
    return -second.nbytes() < second.data_ptr() - first.data_ptr() < first.nbytes()


@lru_cache(REMEMBERED_SHAPES)
def _repeats_elements(shape: torch.Size, strides: tuple[int, ...]) -> bool:
    """False if each dimension steps over all that the finer ones reach."""
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += (size - 1) * stride
    return False


def _empty_result(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)


def _copied(x: Tensor) -> Tensor:
    y = _empty_result(x)
    if y.numel():
        _launch(x, y)
    return y


def _launch(source: Tensor, destination: Tensor) -> None:
    alignment = alignment_of(source, destination)
    run = prepare(source.shape, source.dtype, alignment, source.stride(), destination.stride())
    run(source, destination)


@lru_cache(REMEMBERED_SHAPES)
def prepare(
    shape: torch.Size,
    dtype: torch.dtype,
    alignment: int,
    from_strides: tuple[int, ...],
    to_strides: tuple[int, ...],
    tiling: Tiling = TILING,
) -> Run:
    width = vector_width(dtype, alignment, shape, from_strides, to_strides)
    vectors = math.prod(shape) // width
    blocks = tiling.blocks(vectors)
    source, target = (vector_offsets_of(shape, each, width) for each in (from_strides, to_strides))
    kernel = instance(
        "copy_rows.cu", "copy_vectors", dtype, width, source.dims, target.dims, tiling.vectors
    )
    return bind(kernel[blocks, tiling.threads], vectors, bytes(source), bytes(target))


contiguous_copy = library.register(
    "contiguous_copy", _copied, fake=_empty_result, backward=lambda inputs, needed, grad: (grad,)
)
# library.register is for operators that return new tensors. This one changes an argument.
library.define("copy_rows", _copy_into, mutates=["destination"])
