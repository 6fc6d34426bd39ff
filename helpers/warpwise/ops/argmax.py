"""Argmax, by kernels/transformer/argmax.cu."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.common import library
from warpwise.ops.common.arguments import check_rows
from warpwise.ops.common.launching import REMEMBERED_SHAPES, Run, Tiling, bind, instance
from warpwise.ops.common.layouts import with_dense_rows
from warpwise.ops.common.limits import GOOD_THREADS, VECTOR_BYTES, WARP
from warpwise.ops.common.offsets import check_size, check_steps, fast_divmod, offsets_of

_MOST_VECTORS = 6  # for a thread


def argmax(x: Tensor) -> Tensor:
    """`x.argmax(dim=-1)`: int64 indices, in which the first of equals wins and a NaN beats all.

    Rows of any length and alignment are read where they lie, as in `argmax(logits[:, -1])`. A
    strided last dimension costs a copy first.
    """
    check_rows("x", x)
    if x.shape[-1] == 0:
        raise ValueError(f"x's rows are empty, so they have no largest value: {list(x.shape)}")
    check_size(x.shape[-1], "a row")
    return _argmax(x.detach())


def _empty_result(x: Tensor) -> Tensor:
    return x.new_empty(x.shape[:-1], dtype=torch.int64)


def _with_kernels(x: Tensor) -> Tensor:
    best = _empty_result(x)
    if best.numel():
        x = with_dense_rows(x)
        prepare(x.shape, x.stride(), x.dtype)(x, best)
    return best


def _choose_tiling(size: int, width: int) -> Tiling:
    """Threads hold as much as they can, because combining them costs as much as searching."""
    vectors = min(_MOST_VECTORS, ceil_div(size, WARP * width))
    return Tiling(min(GOOD_THREADS, round_up(ceil_div(size, vectors * width), WARP)), vectors)


@lru_cache(REMEMBERED_SHAPES)
def prepare(
    shape: torch.Size, strides: tuple[int, ...], dtype: torch.dtype, tiling: Tiling | None = None
) -> Run:
    rows, size = math.prod(shape[:-1]), shape[-1]
    width = VECTOR_BYTES // dtype.itemsize
    tiling = tiling or _choose_tiling(size, width)
    parts = ceil_div(size, tiling.threads * tiling.vectors * width)
    blocks = check_steps(rows * parts, "blocks")
    in_x = offsets_of(shape[:-1], strides[:-1])
    kernel = instance("argmax.cu", "search_chunks", dtype, tiling.vectors, in_x.dims)
    search = bind(kernel[blocks, tiling.threads], size, bytes(in_x), fast_divmod(parts))
    if parts == 1:
        return lambda x, best: search(x, None, best)
    merge = bind(jit.course_kernel("transformer/argmax.cu", "merge_chunks")[rows, WARP], parts)

    def run(x: Tensor, best: Tensor) -> None:
        partials = best.new_empty(blocks)  # a Candidate has the 8 bytes of an int64
        search(x, partials, best)
        merge(partials, best)

    return run


_argmax = library.register("argmax", _with_kernels, fake=_empty_result)
