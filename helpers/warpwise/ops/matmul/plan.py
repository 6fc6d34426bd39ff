"""Everything about a matmul that its layout decides: worked out once, so a call only launches."""

import ctypes
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.common.arguments import CUDA_TYPES
from warpwise.ops.common.limits import LINE_BYTES, VECTOR_BYTES
from warpwise.ops.hopper import matmul as hopper
from warpwise.ops.matmul.tiling import Tiling, choose_tiling

MOST_BLOCKS = 2**31 - 1
_COPY_THREADS = 256
_COPY_VALUES = 16  # that one thread of align_rows.cu has on their way at once


class View(NamedTuple):
    """An operand without its data."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    starts_aligned: bool

    @classmethod
    def of(cls, tensor: Tensor) -> "View":
        return cls(tensor.shape, tensor.stride(), tensor.data_ptr() % VECTOR_BYTES == 0)

    def batch_strides(self, batch: Sequence[int]) -> list[int]:
        """Its strides once it is broadcast to `batch`."""
        own = zip(self.shape[:-2], self.strides, strict=False)
        strides = [stride if size > 1 else 0 for size, stride in own]
        return [0] * (len(batch) - len(strides)) + strides


class _Problem(ctypes.Structure):
    """`struct Problem` in kernels/matmul/problem.cuh."""

    _fields_ = (
        ("a", ctypes.c_int64 * 3),
        ("b", ctypes.c_int64 * 3),
        *((name, ctypes.c_int) for name in ("inner_count", "m", "n", "k")),
    )


class _Source(ctypes.Structure):
    """`struct Source` in kernels/matmul/align_rows.cu."""

    _fields_ = (
        ("strides", ctypes.c_int64 * 3),
        ("column_stride", ctypes.c_int64),
        *((name, ctypes.c_int) for name in ("inner_count", "matrices", "rows", "columns")),
    )


class _Operand:
    """How the kernel finds an operand's rows: where they lie, or in an aligned copy."""

    def __init__(
        self, view: View, counts: list[int], strides: list[int], dtype: torch.dtype
    ) -> None:
        """`counts` and `strides` are those of the batch's two dimensions."""
        width = VECTOR_BYTES // dtype.itemsize
        (rows, columns), (row_stride, column_stride) = view.shape[-2:], view.strides[-2:]
        self.transposed = rows > 1 and (columns == 1 or 0 < row_stride < column_stride)
        if self.transposed:
            rows, columns, row_stride, column_stride = columns, rows, column_stride, row_stride
        self.strides = (*strides, row_stride if rows > 1 else 0)

        self.copy: jit.Launch | None = None
        whole_vectors = all(each % width == 0 for each in (*self.strides, columns))
        if view.starts_aligned and column_stride == 1 and whole_vectors:
            return

        # A matrix that is broadcast is copied only once.
        outer, inner = (
            count if stride else 1 for count, stride in zip(counts, strides, strict=True)
        )
        # Long rows start at cache lines, so that no piece of a tile straddles two.
        unit = LINE_BYTES // dtype.itemsize if columns >= 256 else width
        self.length = length = round_up(columns, unit)
        source = _Source(self.strides, column_stride, inner, outer * inner, rows, columns)
        self.source = bytes(source)
        self.copy_size = outer * inner * rows * length
        self.strides = (
            inner * rows * length if outer > 1 else 0,
            rows * length if inner > 1 else 0,
            length,
        )
        across = min(1 << ((length - 1) // _COPY_VALUES).bit_length(), _COPY_THREADS)
        down = _COPY_THREADS // across
        defines = {"ELEMENT": CUDA_TYPES[dtype], "ADJACENT": int(column_stride == 1)}
        kernel = jit.course_kernel("matmul/align_rows.cu", "align_rows", **defines)
        self.copy = kernel[ceil_div(outer * inner * rows, down), (across, down)]

    def readable(self, tensor: Tensor) -> Tensor:
        if self.copy is None:
            return tensor
        aligned = tensor.new_empty(self.copy_size)
        self.copy.unchecked(tensor, aligned, self.source, self.length)
        return aligned


class Plan:
    def __init__(self, a: View, b: View, dtype: torch.dtype, gpu: Gpu) -> None:
        self.batch = tuple(torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
        (m, k), n = a.shape[-2:], b.shape[-1]
        self.shape = (*self.batch, m, n)
        self.empty = 0 in (*self.shape, k)
        dims = _merged(self.batch, a.batch_strides(self.batch), b.batch_strides(self.batch))
        self.is_strided_batch = len(dims) == 2
        if self.empty or not self.is_strided_batch:
            return

        matrices = math.prod(self.batch)
        self.tiling = choose_tiling(gpu, dtype, matrices, m, n)
        blocks = matrices * self.tiling.tiles(m, n)
        if blocks > MOST_BLOCKS:
            raise ValueError(f"a @ b has shape {list(self.shape)}: over {MOST_BLOCKS} tiles")
        counts, a_strides, b_strides = map(list, zip(*dims, strict=True))
        self.a = _Operand(a, counts, a_strides, dtype)
        self.b = _Operand(b, counts, b_strides, dtype)
        self.problem = bytes(_Problem(self.a.strides, self.b.strides, counts[1], m, n, k))
        kernel = kernel_for(self.tiling, dtype, self.a.transposed, self.b.transposed)
        self.launch = kernel[blocks, self.tiling.threads, self.tiling.shared_bytes]
        operands = (hopper.Operand(x.strides, x.transposed) for x in (self.a, self.b))
        self.hopper = hopper.plan_for(gpu, dtype, (*counts, m, n, k), *operands)

    def run(self, a: Tensor, b: Tensor, on_hopper: bool | None = False) -> Tensor:
        """`on_hopper` is the choice that `hopper.use` describes."""
        if self.empty:
            return a.new_zeros(self.shape)
        if not self.is_strided_batch:
            a, b = (x.expand(*self.batch, -1, -1).flatten(0, -3) for x in (a, b))
            flat = plan_for(View.of(a), View.of(b), a.dtype, jit.gpu_of(a.device))
            return flat.run(a, b, on_hopper).view(self.shape)
        a, b, c = self.a.readable(a), self.b.readable(b), a.new_empty(self.shape)
        if self.hopper and (self.hopper.faster if on_hopper is None else on_hopper):
            self.hopper.run(a, b, c)
        else:
            self.launch.unchecked(a, b, c, self.problem)
        return c


# A model repeats its shapes, and on small ones planning takes longer than multiplying.
plan_for = lru_cache(maxsize=1024)(Plan)


def _merged(
    counts: Sequence[int], a_strides: Sequence[int], b_strides: Sequence[int]
) -> list[tuple[int, int, int]]:
    """The batch's (count, a's stride, b's stride), merged where possible, down to two."""
    dims: list[tuple[int, int, int]] = []
    for count, a_stride, b_stride in zip(counts, a_strides, b_strides, strict=True):
        if dims and dims[-1][1:] == (count * a_stride, count * b_stride):
            dims[-1] = dims[-1][0] * count, a_stride, b_stride
        elif count > 1:
            dims.append((count, a_stride, b_stride))
    return [(1, 0, 0)] * (2 - len(dims)) + dims


def kernel_for(
    tiling: Tiling, dtype: torch.dtype, a_transposed: bool = False, b_transposed: bool = False
) -> jit.Kernel:
    defines = {
        "ELEMENT": CUDA_TYPES[dtype],
        "A_TRANSPOSED": int(a_transposed),
        "B_TRANSPOSED": int(b_transposed),
        "TILE_M": tiling.m,
        "TILE_N": tiling.n,
        "TILE_K": tiling.k,
        "WARP_M": tiling.warp_m,
        "WARP_N": tiling.warp_n,
        "STAGES": tiling.stages,
        "MIN_BLOCKS": tiling.min_blocks,
    }
    if tiling.tensor_cores:
        return jit.course_kernel("matmul/tensor_cores.cu", "multiply_on_tensor_cores", **defines)
    return jit.course_kernel("matmul/register_tiles.cu", "multiply_in_register_tiles", **defines)
