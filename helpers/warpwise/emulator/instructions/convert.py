"""cvt: between integers and floats of every width, in every rounding mode."""

from collections.abc import Callable

import numpy as np

from warpwise.emulator.instructions.decoder import (
    FLOATS,
    INTEGERS,
    Decoder,
    NotDecodable,
    Step,
    decodes,
)
from warpwise.emulator.instructions.floating import relu, saturate
from warpwise.emulator.instructions.rounding import (
    MODES,
    add64,
    add_to_odd,
    flush,
    round_to,
    to_float,
)
from warpwise.emulator.values import DTYPES, Value, constant, join_bits, select

Conversion = Callable[[Value], Value]

_TO_WHOLE: dict[str, Conversion] = {
    "rni": np.rint,
    "rzi": np.trunc,
    "rmi": np.floor,
    "rpi": np.ceil,
}
_LARGEST = {"f16": 65504.0, "bf16": 2.0**128 - 2.0**120}


@decodes("cvt")
def _convert(op: Decoder) -> Step:
    if len(op.types) != 2:
        raise NotDecodable
    target, source = op.types
    if target == "tf32":
        op.require("rna")
        return op.compute(_to_tf32, target, source)
    if target.endswith("x2"):
        each = _between_floats(op, target.removesuffix("x2"), source)
        return op.compute(
            lambda high, low: join_bits([each(low), each(high)]), target, source, source
        )
    if source in INTEGERS:
        build = _between_integers if target in INTEGERS else _from_integer
    elif source in FLOATS:
        build = _to_integer if target in INTEGERS else _between_floats
    else:
        raise NotDecodable
    return op.compute(build(op, target, source), target, source)


def _to_tf32(value: Value) -> Value:
    """Ten bits of mantissa; ties go away from zero."""
    return select(np.isnan(value), np.int32(0x7FFFE000), value.view(np.int32) + 0x1000 & -0x2000)


def _between_integers(op: Decoder, target: str, source: str) -> Conversion:
    dtype = DTYPES[target]
    if not op.has("sat"):
        return lambda value: value.astype(dtype)
    ours, theirs = np.iinfo(dtype), np.iinfo(DTYPES[source])
    low, high = max(ours.min, theirs.min), min(ours.max, theirs.max)
    return lambda value: np.clip(value, low, high).astype(dtype)


def _from_integer(op: Decoder, target: str, source: str) -> Conversion:
    mode, saturates = op.choose(*MODES) or "rn", op.has("sat")
    op.ignore("ftz")
    if mode == "rn" and target in ("f32", "f64") and not saturates:
        return lambda value: value.astype(DTYPES[target])

    def convert(value: Value) -> Value:
        wide = value.astype(np.float64)
        if value.itemsize == 8:  # each half fits a float64 exactly
            high, low = (part.astype(np.float64) for part in (value >> 32 << 32, value & 2**32 - 1))
            wide = add64(high, low, mode) if target == "f64" else add_to_odd(high, low)
        return round_to(saturate(wide) if saturates else wide, target, mode)

    return convert


def _to_integer(op: Decoder, target: str, source: str) -> Conversion:
    to_whole, flushes = _TO_WHOLE[op.require(*_TO_WHOLE)], op.has("ftz")
    op.ignore("sat")  # it always saturates
    dtype = DTYPES[target]
    limits = np.iinfo(dtype)
    is_wide = source == "f64" or dtype.itemsize == 8
    for_nan = constant(1 << limits.bits - 1 if is_wide else 0, dtype)

    def convert(value: Value) -> Value:
        value = to_float(value, source)
        whole = to_whole(flush(value, source) if flushes else value).astype(np.float64)
        result = np.maximum(whole, limits.min).astype(dtype)
        result = select(whole >= float(limits.max), dtype.type(limits.max), result)
        return select(np.isnan(whole), for_nan, result)

    return convert


def _between_floats(op: Decoder, target: str, source: str) -> Conversion:
    mode = op.choose(*MODES) or "rn"
    stages: list[Conversion] = []
    flushes = op.has("ftz")
    if flushes and source == "f32":
        stages.append(lambda value: flush(value, "f32"))
    if whole := op.choose(*_TO_WHOLE):
        stages.append(_TO_WHOLE[whole])
    if op.has("sat"):
        stages.append(saturate)
        op.flops = int("f64" in op.types)  # a min and a max, which the compiler has merged
    if op.has("relu"):
        stages.append(relu)
    if target in _LARGEST and op.has("satfinite"):
        stages.append(lambda value: np.clip(value, -_LARGEST[target], _LARGEST[target]))
    stages.append(lambda value: round_to(value, target, mode))
    if flushes and target == "f32":
        stages.append(lambda value: flush(value, "f32"))

    def convert(value: Value) -> Value:
        value = to_float(value, source)
        for stage in stages:
            value = stage(value)
        return value

    return convert
