"""The host's half of kernels/transformer/offsets.cuh: vector widths, fast divmod and strides."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise.ops.common.limits import VECTOR_BYTES

MAX_STEPS = 2**31 - 1  # a FastDivmod is exact up to here
MAX_SIZE = 2**30  # of a row or a group, which leaves an int room for a last chunk's spare threads


def alignment_of(*tensors: Tensor | None) -> int:
    """The largest power of two, up to a vector's 16 bytes, that divides every address."""
    return math.gcd(VECTOR_BYTES, *(each.data_ptr() for each in tensors if each is not None))


def vector_width(
    dtype: torch.dtype, alignment: int, shape: Sequence[int], *layouts: Sequence[int]
) -> int:
    """The most values in a vector, if every row must begin one in each set of strides."""
    width = math.gcd(alignment // dtype.itemsize, shape[-1])
    for *outer, last in layouts:
        if last != 1:
            return 1
        steps = [stride for size, stride in zip(shape[:-1], outer, strict=True) if size > 1]
        width = math.gcd(width, *steps)
    return width


def check_steps(steps: int, what: str) -> int:
    if steps > MAX_STEPS:
        raise ValueError(
            f"this call needs {steps:,} {what}, and the limit is {MAX_STEPS:,}: split the tensor"
        )
    return steps


def check_size(values: int, what: str) -> int:
    if values > MAX_SIZE:
        raise ValueError(f"{what} has {values:,} values, and the limit is {MAX_SIZE:,}")
    return values


def fast_divmod(value: int) -> bytes:
    """A `FastDivmod`. The method is Granlund and Montgomery's, from 1994."""
    shift = (value - 1).bit_length()
    multiplier = 2 ** (32 + shift) // value + 1 - 2**32
    return struct.pack("<3I", value, multiplier, shift)


@dataclass(frozen=True)
class OffsetCalculator:
    """An `OffsetCalculator<dims>`. The first dimension changes fastest."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def dims(self) -> int:
        return len(self.sizes)

    def __bytes__(self) -> bytes:
        fields = struct.pack(f"<{self.dims}q", *self.strides) + b"".join(
            map(fast_divmod, self.sizes)
        )
        return fields + bytes(-len(fields) % 8)  # C++ pads a struct to a multiple of its int64s


def offsets_of(shape: Sequence[int], strides: Sequence[int]) -> OffsetCalculator:
    """Finds each element by its linear index."""
    sizes: list[int] = []
    steps: list[int] = []
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        # A dimension that carries on where the last one ended joins it, and saves a division.
        if sizes and stride == sizes[-1] * steps[-1]:
            sizes[-1] *= size
        elif size > 1:
            sizes.append(size)
            steps.append(stride)
    return OffsetCalculator(tuple(sizes or [1]), tuple(steps or [0]))


def vector_offsets_of(shape: Sequence[int], strides: Sequence[int], width: int) -> OffsetCalculator:
    """Finds each vector of `width` elements of the last dimension."""
    return offsets_of((*shape[:-1], shape[-1] // width), (*strides[:-1], strides[-1] * width))
