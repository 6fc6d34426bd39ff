"""Floating-point arithmetic. The approximate instructions give the correctly rounded result."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from warpwise.emulator.instructions import rounding
from warpwise.emulator.instructions.decoder import FLOATS, Decoder, Step, decodes
from warpwise.emulator.instructions.rounding import MODES, add_to_odd, flush, round_to, to_float
from warpwise.emulator.values import DTYPES, Value, constant, join_bits, select, split_bits

Function = Callable[..., Value]

_ARITHMETIC: dict[str, tuple[int, Function]] = {
    "add": (2, operator.add),
    "sub": (2, operator.sub),
    "mul": (2, operator.mul),
    "div": (2, operator.truediv),
    "rcp": (1, lambda a: 1 / a),
    "sqrt": (1, np.sqrt),
}
_APPROXIMATE: dict[str, Function] = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "rsqrt": lambda a: 1 / np.sqrt(a),
}
_DIRECTED_FLOAT64: dict[str, Function] = {
    "add": rounding.add64,
    "sub": lambda a, b, mode: rounding.add64(a, -b, mode),
    "mul": rounding.multiply64,
    "div": rounding.divide64,
    "rcp": lambda a, mode: rounding.divide64(np.float64(1), a, mode),
    "sqrt": rounding.sqrt64,
}


def saturate(value: Value) -> Value:
    """Clamps to [0, 1]; NaN becomes 0."""
    return select(value > 0, np.minimum(value, 1), value.dtype.type(0))


def relu(value: Value) -> Value:
    return select(value <= 0, value.dtype.type(0), value)


def _step(op: Decoder, function: Function, arity: int, mode: str | None = None) -> Step:
    """Applies a function of NumPy floats. Given a mode, it works in float64, rounded afterwards."""
    element = op.type.removesuffix("x2")
    flushes = op.has("ftz")
    clamp = saturate if op.has("sat") else relu if op.has("relu") else None
    if element in ("f32", "f64") and not (mode or flushes or clamp):
        return op.compute(function, *[op.type] * (arity + 1))

    def apply(*values: Value) -> Value:
        floats = [to_float(value, element) for value in values]
        if flushes:
            floats = [flush(value, element) for value in floats]
        result = function(*([value.astype(np.float64) for value in floats] if mode else floats))
        result = round_to(clamp(result) if clamp else result, element, mode or "rn")
        return round_to(flush(to_float(result, element), element), element) if flushes else result

    def apply_to_pairs(*values: Value) -> Value:
        halves = zip(*(split_bits(value, 2) for value in values), strict=True)
        return join_bits([apply(*half) for half in halves])

    if element != op.type:
        op.flops *= 2
    return op.compute(apply if element == op.type else apply_to_pairs, *[op.type] * (arity + 1))


@decodes(*_ARITHMETIC, types=FLOATS)
def _arithmetic(op: Decoder) -> Step:
    arity, function = _ARITHMETIC[op.opcode]
    mode = op.choose(*MODES, "approx", "full") or "rn"
    op.flops = 1
    if mode == "approx" and op.opcode == "div":
        # It multiplies by the reciprocal, which is flushed to zero for the largest divisors.
        return _step(op, lambda a, b: select(abs(b) > 2.0**126, a * 0 * np.sign(b), a / b), 2)
    if mode in ("rn", "approx", "full"):
        # float32 has enough digits that rounding it again to a half gives the right result.
        return _step(op, function, arity, "rn" if op.type.startswith("bf16") else None)
    if op.type == "f64":
        return _step(op, partial(_DIRECTED_FLOAT64[op.opcode], mode=mode), arity)
    if op.opcode in ("add", "sub"):
        sign = 1 if op.opcode == "add" else -1
        return _step(op, lambda a, b: add_to_odd(a, sign * b, mode), 2, mode)
    return _step(op, function, arity, mode)


@decodes("fma", "mad", types=FLOATS)
def _fused_multiply_add(op: Decoder) -> Step:
    mode = op.require(*MODES)
    op.flops = 2
    if op.type == "f64":
        return _step(op, partial(rounding.fma64, mode=mode), 3)
    if op.type == "f32" and mode == "rn":
        return _step(op, rounding.fma32, 3)
    return _step(op, lambda a, b, c: add_to_odd(a * b, c, mode), 3, mode)


@decodes(*_APPROXIMATE, types=FLOATS)
def _approximate(op: Decoder) -> Step:
    op.require("approx")
    op.flops = 1
    return _step(op, _APPROXIMATE[op.opcode], 1, "rn")


@decodes("min", "max", types=FLOATS)
def _extreme(op: Decoder) -> Step:
    is_min = op.opcode == "min"
    op.flops = int(op.type == "f64")  # it occupies the scarce float64 units as arithmetic does
    choose: Function = np.minimum if is_min else np.maximum
    keeps_nan = op.has("NaN")

    def extreme(a: Value, b: Value) -> Value:
        result, is_tie = choose(a, b), a == b
        # Not np.fmax: like C's, it may return NaN if one side is a signalling NaN.
        if not keeps_nan and np.count_nonzero(np.isnan(result)):
            result = select(np.isnan(a), b, select(np.isnan(b), a, result))
        if np.count_nonzero(is_tie):  # -0 counts as less than +0
            result = select(is_tie, select(np.signbit(a) == is_min, a, b), result)
        return result

    return _step(op, extreme, 2)


@decodes("abs", "neg", types=FLOATS)
def _sign(op: Decoder) -> Step:
    if op.type in ("f32", "f64") or "ftz" in op.unread:
        return _step(op, operator.abs if op.opcode == "abs" else operator.neg, 1)
    signs = constant(0x80008000, DTYPES[op.type])
    if op.opcode == "abs":
        return op.compute(lambda a: a & ~signs, op.type, op.type)
    return op.compute(lambda a: a ^ signs, op.type, op.type)


@decodes("copysign", types=("f32", "f64"))
def _copy_sign(op: Decoder) -> Step:
    return _step(op, lambda sign, magnitude: np.copysign(magnitude, sign), 2)


@decodes("testp", types=("f32", "f64"))
def _test(op: Decoder) -> Step:
    smallest = np.finfo(DTYPES[op.type]).smallest_normal
    tests: dict[str, Function] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda a: a == a,
        "notanumber": np.isnan,
        "normal": lambda a: np.isfinite(a) & ((abs(a) >= smallest) | (a == 0)),
        "subnormal": lambda a: (abs(a) < smallest) & (a != 0),
    }
    return op.compute(tests[op.require(*tests)], "pred", op.type)
