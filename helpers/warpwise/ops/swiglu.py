"""SwiGLU, by kernels/transformer/swiglu.cu."""

import math
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.ops.common import library
from warpwise.ops.common.arguments import check_alike, check_rows
from warpwise.ops.common.launching import REMEMBERED_SHAPES, Run, Tiling, bind, instance
from warpwise.ops.common.offsets import alignment_of, vector_offsets_of, vector_width

TILING = Tiling(threads=256, vectors=1)  # of each input, so two loads are under way


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """`silu(gate) * up`, as a contiguous tensor.

    The two have one shape and dtype, and any strides: `swiglu(*projected.chunk(2, dim=-1))` copies
    nothing. Arithmetic is float32.
    """
    check_rows("gate", gate)
    check_alike("up", up, "gate", gate)
    return _swiglu(gate, up)


def _empty_result(gate: Tensor, up: Tensor) -> Tensor:
    return gate.new_empty(gate.shape)


def _with_kernels(gate: Tensor, up: Tensor) -> Tensor:
    y = _empty_result(gate, up)
    if y.numel():
        prepare(y.shape, y.dtype, alignment_of(gate, up), gate.stride(), up.stride())(gate, up, y)
    return y


@lru_cache(REMEMBERED_SHAPES)
def prepare(
    shape: torch.Size,
    dtype: torch.dtype,
    alignment: int,
    gate_strides: tuple[int, ...],
    up_strides: tuple[int, ...],
    tiling: Tiling = TILING,
) -> Run:
    width = vector_width(dtype, alignment, shape, gate_strides, up_strides)
    vectors = math.prod(shape) // width
    blocks = tiling.blocks(vectors)
    gate, up = (vector_offsets_of(shape, each, width) for each in (gate_strides, up_strides))
    kernel = instance("swiglu.cu", "swiglu", dtype, width, gate.dims, up.dims, tiling.vectors)
    return bind(kernel[blocks, tiling.threads], vectors, bytes(gate), bytes(up))


def _with_torch(gate: Tensor, up: Tensor) -> Tensor:
    return (F.silu(gate.float()) * up.float()).to(gate.dtype)


_swiglu = library.register("swiglu", _with_kernels, fake=_empty_result, in_pytorch=_with_torch)
