"""How the emulator holds one register of many threads.

A value broadcasts to [blocks, threads]: a scalar if all threads agree, [1, threads] if it depends
on threadIdx alone, [blocks, 1] if on blockIdx alone. Most index arithmetic is therefore done once
for all blocks. Values are never changed in place, so a copy is only a reference.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

Value = Any  # a NumPy scalar, or an array with no axes or with two
Registers = dict[str, Value]

# Untyped bits are held as the commonest instructions want them; NumPy lacks bfloat16 and has
# slow halves, so those are held as bits.
_NAMES_BY_DTYPE = {
    "bool": "pred",
    "int8": "s8",
    "uint8": "u8 b8",
    "int16": "s16",
    "uint16": "u16 b16 f16 bf16",
    "int32": "s32 b32 f16x2 bf16x2 tf32",
    "uint32": "u32",
    "int64": "s64 b64",
    "uint64": "u64",
    "float32": "f32",
    "float64": "f64",
}
DTYPES: dict[str, np.dtype] = {
    name: np.dtype(dtype) for dtype, names in _NAMES_BY_DTYPE.items() for name in names.split()
}
UNSIGNED: dict[int, np.dtype] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}

# What unwritten registers and memory hold: a NaN in every float format, and an absurd index.
POISON_BYTES = np.frombuffer(bytes.fromhex("adfffbff") * 4, np.uint8)
POISON: dict[np.dtype, Value] = {dtype: POISON_BYTES.view(dtype)[0] for dtype in DTYPES.values()}
POISON[np.dtype(bool)] = np.True_
POISON[np.dtype(np.complex128)] = POISON_BYTES.view(np.complex128)[0]

DEFINED = np.int64(0)  # the mark of a value that is not undefined: see detectors/marks.py


def constant(number: int, dtype: np.dtype) -> Value:
    """The value of `dtype` whose bits are the low bits of `number`."""
    if dtype.kind == "b":
        return np.bool_(number)
    return UNSIGNED[dtype.itemsize].type(number % (1 << 8 * dtype.itemsize)).view(dtype)


def unsigned(value: Value) -> Value:
    return value.view(UNSIGNED[value.itemsize])


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    """np.where, but a value that all threads agree on stays a scalar."""
    if condition.ndim == 0:
        return if_true if condition else if_false
    if if_true.ndim == 0 and if_false.ndim == 0 and if_true.tobytes() == if_false.tobytes():
        return if_true
    return np.where(condition, if_true, if_false)


def compact(value: np.ndarray) -> Value:
    """The smallest value that broadcasts to this two-dimensional one."""
    if value.shape[0] > 1 and (value == value[:1]).all():
        value = value[:1]
    if value.shape[1] > 1 and (value == value[:, :1]).all():
        value = value[:, :1]
    return value[0, 0] if value.size == 1 else np.ascontiguousarray(value)


def expand(value: Value, shape: tuple[int, ...]) -> np.ndarray:
    """The value with one entry for every thread."""
    if value.shape == shape:
        return value
    expanded = np.empty(shape, value.dtype)
    expanded[...] = value
    return expanded


def split_bits(value: Value, parts: int) -> list[Value]:
    """Equal unsigned pieces of a value, lowest first."""
    size = value.itemsize // parts
    bits = unsigned(value)
    return [(bits >> 8 * size * part).astype(UNSIGNED[size]) for part in range(parts)]


def join_bits(parts: Sequence[Value]) -> Value:
    """The unsigned value that is made of equal pieces, lowest first."""
    size = parts[0].itemsize
    whole = UNSIGNED[size * len(parts)]
    joined = unsigned(parts[0]).astype(whole)
    for position, part in enumerate(parts[1:], start=1):
        joined = joined | unsigned(part).astype(whole) << 8 * size * position
    return joined
