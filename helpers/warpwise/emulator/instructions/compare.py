"""Comparisons and selections."""

import operator
from collections.abc import Callable

from warpwise.emulator.instructions.decoder import FLOATS, INTEGERS, Decoder, Step, decodes
from warpwise.emulator.instructions.rounding import flush, to_float
from warpwise.emulator.machine.group import Group
from warpwise.emulator.values import (
    DTYPES,
    Registers,
    Value,
    constant,
    join_bits,
    select,
    split_bits,
)

Test = Callable[[Value, Value], Value]

_ORDERED: dict[str, Test] = {
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_INTEGER_TESTS: dict[str, Test] = _ORDERED | {
    "ne": operator.ne,
    "lo": operator.lt,
    "ls": operator.le,
    "hi": operator.gt,
    "hs": operator.ge,
}
# The tests that end in u are also true if either side is NaN.
_FLOAT_TESTS: dict[str, Test] = _ORDERED | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": operator.ne,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMBINE: dict[str, Test] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_BITS_OF_ONE = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _test(op: Decoder) -> Test:
    element = op.type.removesuffix("x2")
    tests = _FLOAT_TESTS if element in FLOATS else _INTEGER_TESTS
    test = tests[op.require(*tests)]
    if op.has("ftz"):
        return lambda *pair: test(*(flush(to_float(each, element), element) for each in pair))
    if element in ("f16", "bf16"):
        return lambda a, b: test(to_float(a, element), to_float(b, element))
    return test


def _outcomes(op: Decoder, test: Test) -> Callable[[Registers], list[Value]]:
    """Two predicates: one for each half of a pair, or else the test and its opposite."""
    combine = _COMBINE.get(op.choose(*_COMBINE) or "")
    op.expect(4 if combine else 3)
    read_a, read_b = (op.reader(operand, op.type) for operand in op.operands[1:3])
    read_other = op.reader(op.operands[3] if combine else "0", "pred")

    def outcomes(registers: Registers) -> list[Value]:
        a, b = read_a(registers), read_b(registers)
        if op.type.endswith("x2"):
            results = list(map(test, split_bits(a, 2), split_bits(b, 2)))
        else:
            results = [result := test(a, b), ~result]
        return [combine(each, read_other(registers)) for each in results] if combine else results

    return outcomes


@decodes("setp", types=INTEGERS | FLOATS)
def _set_predicate(op: Decoder) -> Step:
    test = _test(op)
    op.expect(3, 4)
    if len(op.operands) == 3 and isinstance(op.operands[0], str) and "x2" not in op.type:
        return op.compute(test, "pred", op.type, op.type)
    outcomes, writers = _outcomes(op, test), [op.writer(name, "pred") for name in op.items(0)]

    def step(registers: Registers, group: Group) -> None:
        for write, outcome in zip(writers, outcomes(registers), strict=False):
            write(registers, outcome)

    return step


@decodes("set", types=INTEGERS | FLOATS)
def _set(op: Decoder) -> Step:
    """True is 1.0 in a float and all ones in an integer."""
    outcomes, target = _outcomes(op, _test(op)), op.types[0]
    write, is_pair = op.writer(op.operands[0], target), op.type.endswith("x2")
    dtype = DTYPES["b16" if is_pair else target]
    true, false = constant(_BITS_OF_ONE.get(target.removesuffix("x2"), -1), dtype), dtype.type(0)

    def step(registers: Registers, group: Group) -> None:
        results = [select(each, true, false) for each in outcomes(registers)[: 1 + is_pair]]
        write(registers, join_bits(results))

    return step


@decodes("selp", types=INTEGERS | FLOATS)
def _select(op: Decoder) -> Step:
    return op.compute(lambda a, b, condition: select(condition, a, b), *[op.type] * 3, "pred")


@decodes("slct", types=("s32", "f32"))
def _select_by_sign(op: Decoder) -> Step:
    return op.compute(lambda a, b, c: select(c >= 0, a, b), *[op.types[0]] * 3, op.type)
