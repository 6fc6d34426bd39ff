"""How A and B lie in memory, and the copy of one that a kernel cannot read where it lies."""

import enum
from collections.abc import Sequence
from ctypes import c_int, c_int64
from typing import NamedTuple

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.jit.tensor_maps import Boxes
from warpwise.ops.common.limits import LINE_BYTES, VECTOR_BYTES

_COPY_THREADS = 256
_COPY_VALUES = 16  # that one thread of align_rows.cu has on their way at once
_MOST_PIECES = 1024  # of a row, each for another block
_Source = jit.struct(
    strides=c_int64 * 3,
    column_stride=c_int64,
    inner_count=c_int,
    matrices=c_int,
    rows=c_int,
    columns=c_int,
)


class Rows(enum.IntEnum):
    """What an operand's rows are like. Each kind is also all those before it."""

    STRIDED = 0
    CONTIGUOUS = 1
    ALIGNED = 2  # they start at multiples of 16 bytes
    WHOLE_VECTORS = 3  # and end at them


class Operand(NamedTuple):
    """A batch of two dimensions, of matrices as they are stored."""

    tensor: Tensor
    shape: tuple[int, ...]  # [outer, inner, rows, columns]; a broadcast dimension has size 1
    strides: tuple[int, ...]  # of the first three, and 0 where the size is 1
    column_stride: int
    transposed: bool
    rows: Rows

    @property
    def nbytes(self) -> int:
        outer, inner, rows, columns = self.shape
        return outer * inner * rows * columns * self.tensor.itemsize

    @property
    def is_in_pairs(self) -> bool:
        """Whether its rows are contiguous, and start and end at multiples of two values."""
        offsets = self.tensor.data_ptr() // self.tensor.itemsize, *self.strides, self.shape[-1]
        return self.rows >= Rows.CONTIGUOUS and not any(x % 2 for x in offsets)

    def transpose(self) -> "Operand":
        return self._replace(transposed=not self.transposed)

    def boxes(self, rows: int) -> Boxes:
        return Boxes(self.shape, self.strides, rows)


class Product(NamedTuple):
    a: Operand
    b: Operand
    outer: int  # the two dimensions of the batch
    inner: int
    m: int
    n: int
    k: int

    @property
    def dtype(self) -> torch.dtype:
        return self.a.tensor.dtype

    @property
    def matrices(self) -> int:
        return self.outer * self.inner

    @property
    def is_aligned(self) -> bool:
        return self.a.rows == self.b.rows == Rows.WHOLE_VECTORS


def product_of(plan: Plan, batch: Sequence[int], a: Tensor, b: Tensor) -> Product:
    (m, k), n = a.shape[-2:], b.shape[-1]
    if len(_batch_dimensions(batch, a, b)) > 2:
        a, b = (_with_one_batch_stride(plan, batch, each) for each in (a, b))
    dimensions = [(1, 0, 0), (1, 0, 0), *_batch_dimensions(batch, a, b)][-2:]
    counts, a_strides, b_strides = zip(*dimensions, strict=True)
    left, right = _as_stored(a, counts, a_strides), _as_stored(b, counts, b_strides)
    if n == 1 and m > 1:  # a column lies in memory as a row does, and the kernels prefer few rows
        left, right, m, n = right.transpose(), left.transpose(), n, m
    return Product(left, right, counts[0], counts[1], m, n, k)


def _as_stored(x: Tensor, counts: Sequence[int], batch_strides: Sequence[int]) -> Operand:
    (rows, columns), (row_stride, column_stride) = x.shape[-2:], x.stride()[-2:]
    transposed = rows > 1 and (columns == 1 or 0 < row_stride < column_stride)
    if transposed:
        rows, columns, row_stride, column_stride = columns, rows, column_stride, row_stride
    outer, inner = (n if stride else 1 for n, stride in zip(counts, batch_strides, strict=True))
    strides = (*batch_strides, row_stride if rows > 1 else 0)

    width = VECTOR_BYTES // x.itemsize
    if column_stride != 1:
        kind = Rows.STRIDED
    elif x.data_ptr() % VECTOR_BYTES or any(stride % width for stride in strides):
        kind = Rows.CONTIGUOUS
    else:
        kind = Rows.ALIGNED if columns % width else Rows.WHOLE_VECTORS
    return Operand(x, (outer, inner, rows, columns), strides, column_stride, transposed, kind)


def with_rows(plan: Plan, x: Operand, needed: Rows) -> Operand:
    """x itself if its rows will do. Otherwise a copy, whose rows are filled up with zeros."""
    if x.rows >= needed:
        return x
    outer, inner, rows, columns = x.shape
    dtype = x.tensor.dtype
    # Long rows start at cache lines, so that no piece of a tile straddles two.
    length = round_up(columns, (LINE_BYTES if columns >= 256 else VECTOR_BYTES) // dtype.itemsize)
    aligned = plan.empty((outer * inner * rows * length,), dtype)
    across = min(1 << ((length - 1) // _COPY_VALUES).bit_length(), _COPY_THREADS)
    down = _COPY_THREADS // across
    kernel = jit.course_kernel(
        "matmul/align_rows.cu", "align_rows", ELEMENT=dtype, ADJACENT=x.column_stride == 1
    )
    source = _Source(x.strides, x.column_stride, inner, outer * inner, rows, columns)
    pieces = min(ceil_div(length, across * _COPY_VALUES), _MOST_PIECES)
    launch = kernel[(ceil_div(outer * inner * rows, down), pieces), (across, down)]
    plan.launch(launch, x.tensor, aligned, source, length)
    strides = inner * rows * length if outer > 1 else 0, rows * length if inner > 1 else 0, length
    return Operand(aligned, x.shape, strides, 1, x.transposed, Rows.WHOLE_VECTORS)


def _with_one_batch_stride(plan: Plan, batch: Sequence[int], x: Tensor) -> Tensor:
    if len(_batch_dimensions(batch, x, x)) == 1:
        return x
    return plan.copy(x, shape=(*batch, *x.shape[-2:]))


def _batch_dimensions(batch: Sequence[int], a: Tensor, b: Tensor) -> list[tuple[int, int, int]]:
    """The (count, a's stride, b's stride) of each, merged where possible."""
    a_strides, b_strides = (x.expand(*batch, -1, -1).stride()[:-2] for x in (a, b))
    dims: list[tuple[int, int, int]] = []
    for count, a_stride, b_stride in zip(batch, a_strides, b_strides, strict=True):
        if dims and dims[-1][1:] == (count * a_stride, count * b_stride):
            dims[-1] = dims[-1][0] * count, a_stride, b_stride
        elif count > 1:
            dims.append((count, a_stride, b_stride))
    return dims
