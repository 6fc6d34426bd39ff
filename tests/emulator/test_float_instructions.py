"""Floating-point instructions against exact fractions and NumPy, bit for bit."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

# Bits of precision, and the exponents of the smallest and largest normal numbers.
FORMATS = {
    "f16": (11, -14, 15),
    "bf16": (8, -126, 127),
    "f32": (24, -126, 127),
    "f64": (53, -1022, 1023),
}
MODES = ("rn", "rz", "rm", "rp")


def as_floats(column, type_name):
    if type_name == "bf16":
        column = (column.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        return (column.view(np.float16) if type_name == "f16" else column).astype(np.float64)


def rounded(exact, type_name, mode):
    precision, lowest, highest = FORMATS[type_name]
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > size
    step = Fraction(2) ** (max(exponent, lowest) - precision + 1)
    goes_up = mode == ("rp" if exact > 0 else "rm")
    size = step * (round if mode == "rn" else math.ceil if goes_up else math.floor)(size / step)
    largest = (2 - Fraction(2) ** (1 - precision)) * 2**highest
    if size > largest:
        size = math.inf if goes_up or mode == "rn" else largest
    return float(size) * (1 if exact > 0 else -1)


def exact_result(function, row, type_name, mode):
    with np.errstate(all="ignore"):
        plain = float(function(*map(np.longdouble, row)))  # right for zeros, infinities and NaN
    if not all(map(math.isfinite, row)) or (function is operator.truediv and row[1] == 0):
        return plain
    exact = function(*map(Fraction, row))
    if exact == 0 and mode == "rm" and function in (operator.add, fma):
        return -float(function(-row[0], *row[1:-1], -row[-1]))
    return rounded(exact, type_name, mode) if exact else plain


def assert_same(results, expected, columns):
    expected = np.asarray(expected, np.float64)
    is_same = (results == expected) & (np.signbit(results) == np.signbit(expected))
    wrong = np.flatnonzero(~(is_same | np.isnan(results) & np.isnan(expected)))[:3]
    assert not wrong.size, ([column[wrong] for column in columns], results[wrong], expected[wrong])


def fma(a, b, c):
    return a * b + c


FUNCTIONS = {"add": operator.add, "mul": operator.mul, "div": operator.truediv, "fma": fma}
ROUNDED = [(name, mode, t) for name in FUNCTIONS for mode in MODES for t in ("f32", "f64")]
ROUNDED += [("add", "rn", "f16"), ("mul", "rn", "f16"), ("fma", "rn", "f16"), ("fma", "rn", "bf16")]


@pytest.mark.parametrize(("name", "mode", "t"), ROUNDED)
def test_arithmetic_is_correctly_rounded(apply, samples, device, name, mode, t):
    instruction, types = f"{name}.{mode}.{t}", " ".join([t] * (4 if name == "fma" else 3))
    columns = samples(types, 800)
    results = as_floats(apply(instruction, types, *columns, on_gpu=device == "cuda"), t)
    floats = [as_floats(column, t) for column in columns]
    rows = zip(*(column.tolist() for column in floats), strict=True)
    assert_same(results, [exact_result(FUNCTIONS[name], row, t, mode) for row in rows], floats)
    for row in range(0, len(results), 200):  # one thread holds its values as scalars
        alone = apply(instruction, types, *(column[row : row + 1] for column in columns))
        assert_same(as_floats(alone, t), results[row : row + 1], [c[row:] for c in floats])


def test_fma_is_not_rounded_twice(apply, device):
    # Each sum lies just off halfway between two floats, and exactly there once it is a double.
    a = np.float32([1 + 2**-23, 2.0**-75 * (1 + 2**-23)])
    b = np.float32([2.0**-24 * (1 - 2**-23), 2.0**-75 * (1 - 2**-23)])
    c = np.float32([1 + 2**-23, 2.0**-127 + 2.0**-149])
    assert (fma(a.astype(float), b, c).astype(np.float32) != c).all()
    results = apply("fma.rn.f32", "f32 f32 f32 f32", a, b, c, on_gpu=device == "cuda")
    assert results.tolist() == c.tolist()


@pytest.mark.parametrize("t", ["f32", "f64"])
def test_directed_square_roots_bracket_the_root(apply, samples, device, t):
    (x,) = samples(f"{t} {t}", 200)
    x = abs(x[np.isfinite(x)])
    low, high = (
        apply(f"sqrt.{m}.{t}", f"{t} {t}", x, on_gpu=device == "cuda") for m in ("rz", "rp")
    )
    for value, below, above in zip(
        *(map(Fraction, c.tolist()) for c in (x, low, high)), strict=True
    ):
        assert below**2 < value < above**2 or below**2 == value == above**2
    assert (high <= np.nextafter(low, np.inf, dtype=low.dtype)).all()


NARROWING = [("f32", "f64"), ("f16", "f32"), ("f16", "f64"), ("bf16", "f32")]
NARROWING += [(t, s) for t in ("f16", "f32", "f64") for s in ("s32", "u32", "s64", "u64")]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("target", "source"), NARROWING)
def test_conversion_to_a_float(apply, samples, device, target, source, mode):
    types = f"{target} {source}"
    (x,) = samples(types, 400)
    results = apply(f"cvt.{mode}.{target}.{source}", types, x, on_gpu=device == "cuda")
    expected = [
        rounded(Fraction(v), target, mode) if v and math.isfinite(v) else v for v in x.tolist()
    ]
    assert_same(as_floats(results, target), expected, [x])


@pytest.mark.parametrize("source", ["f16", "f32", "f64"])
@pytest.mark.parametrize("target", ["s16", "s32", "u32", "s64", "u64"])
@pytest.mark.parametrize("mode", ["rni", "rzi", "rmi", "rpi"])
def test_conversion_to_an_integer_saturates(apply, samples, device, target, source, mode):
    to_whole = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}[mode]
    (x,) = samples(f"{target} {source}", 400)
    results = apply(
        f"cvt.{mode}.{target}.{source}", f"{target} {source}", x, on_gpu=device == "cuda"
    )
    limits = np.iinfo(results.dtype)
    for value, result in zip(as_floats(x, source).tolist(), results.tolist(), strict=True):
        if math.isnan(value):
            is_wide = "64" in source + target
            assert result % 2**limits.bits == is_wide * 2 ** (limits.bits - 1)
        else:
            assert result == to_whole(min(max(value, limits.min), limits.max)), value


def flushed(x):
    return np.where(abs(x) < 2.0**-126, x * 0, x)


def larger(a, b):
    return np.where((a == 0) & (b == 0), a + b, np.fmax(a, b))


def to_tf32(x):
    mantissa, exponent = np.frexp(x)
    step = np.ldexp(1.0, np.maximum(exponent, -125) - 11)
    return np.copysign(np.floor(abs(x) / step + 0.5) * step, mantissa).astype(np.float32)


EXACT = [
    ("max.f32", "f32 f32 f32", larger),
    ("min.f64", "f64 f64 f64", lambda a, b: -larger(-a, -b)),
    ("max.f16", "f16 f16 f16", larger),
    (
        "max.NaN.f32",
        "f32 f32 f32",
        lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, larger(a, b)),
    ),
    ("neg.f16", "f16 f16", np.negative),
    ("abs.bf16", "bf16 bf16", np.abs),
    ("sub.f32", "f32 f32 f32", lambda a, b: (a - b).astype(np.float32)),
    (
        "add.ftz.f32",
        "f32 f32 f32",
        lambda a, b: flushed((flushed(a) + flushed(b)).astype(np.float32)),
    ),
    ("rcp.rn.f32", "f32 f32", lambda a: (1 / a).astype(np.float32)),
    ("sqrt.rn.f64", "f64 f64", np.sqrt),
    ("copysign.f32", "f32 f32 f32", lambda a, b: np.copysign(b, a)),
    ("cvt.sat.f32.f32", "f32 f32", lambda a: np.where(a > 0, np.minimum(a, 1), 0)),
    ("cvt.rni.f32.f32", "f32 f32", np.rint),
    ("cvt.rmi.f64.f64", "f64 f64", np.floor),
    ("cvt.f32.f16", "f32 f16", lambda a: a),
    ("cvt.f64.f32", "f64 f32", lambda a: a),
    ("cvt.rna.tf32.f32", "f32 f32", to_tf32),
    ("setp.lt.f32", "pred f32 f32", operator.lt),
    ("setp.ne.f32", "pred f32 f32", lambda a, b: (a < b) | (a > b)),
    ("setp.geu.f64", "pred f64 f64", lambda a, b: ~(a < b)),
    ("setp.equ.f16", "pred f16 f16", lambda a, b: (a == b) | np.isnan(a) | np.isnan(b)),
    ("set.gt.f32.f32", "f32 f32 f32", operator.gt),
    ("testp.finite.f32", "pred f32", np.isfinite),
]


@pytest.mark.parametrize(("instruction", "types", "reference"), EXACT, ids=[c[0] for c in EXACT])
def test_exact_instruction(apply, samples, device, instruction, types, reference):
    columns, (target, *sources) = samples(types), types.split()
    results = apply(instruction, types, *columns, on_gpu=device == "cuda")
    floats = list(map(as_floats, columns, sources))
    with np.errstate(all="ignore"):
        assert_same(as_floats(results, target), reference(*floats), floats)


SIGNALLING_NAN = {"f16": 0x7C01, "bf16": 0x7F81, "f32": 0x7F800001, "f64": 0x7FF0000000000001}


@pytest.mark.parametrize("t", ["f16", "f16x2", "bf16", "bf16x2", "f32", "ftz.f32", "f64"])
@pytest.mark.parametrize("name", ["min", "max"])
def test_min_and_max_pass_over_a_signalling_nan(apply, samples, device, name, t):
    held = t.removeprefix("ftz.")
    element, types = held.removesuffix("x2"), " ".join([held] * 3)
    numbers = samples(f"{element} {element}")[0][:256]
    numbers[~(abs(as_floats(numbers, element)) > 1e-30)] = 0
    nans = np.full(256, SIGNALLING_NAN[element], f"u{numbers.itemsize}").view(numbers.dtype)
    carrier = np.int32 if held != element else numbers.dtype
    for pair in [(numbers, nans), (nans, numbers)]:
        for count in (1, 128):  # NumPy has one loop for short arrays and another for long ones
            columns = [each.view(carrier)[:count] for each in pair]
            results = apply(f"{name}.{t}", types, *columns, on_gpu=device == "cuda")
            assert results.tobytes() == numbers.view(carrier)[:count].tobytes()


@pytest.mark.parametrize(
    "instruction",
    ["add.f16", "fma.rn.f16", "fma.rn.bf16", "max.bf16", "neg.f16", "fma.rn.relu.f16"],
)
def test_a_pair_is_two_halves(apply, samples, device, instruction):
    t, arity = instruction.rpartition(".")[2], {"fma": 3, "neg": 1}.get(instruction[:3], 2)
    types = " ".join([t + "x2"] * (arity + 1))
    columns = samples(types)
    pairs = apply(instruction + "x2", types, *columns, on_gpu=device == "cuda").view(np.uint16)
    halves = [column.view(np.uint16) for column in columns]
    singly = apply(instruction, types.replace("x2", ""), *halves)
    assert_same(as_floats(pairs, t), as_floats(singly, t), halves)


@pytest.mark.parametrize("t", ["f16", "bf16"])
def test_two_floats_convert_to_a_pair_with_the_first_on_top(apply, device, t):
    one, two = np.float32([1, 3]), np.float32([2, 4])
    pairs = apply(f"cvt.rn.{t}x2.f32", f"{t}x2 f32 f32", one, two, on_gpu=device == "cuda")
    assert as_floats(pairs.view(np.uint16), t).tolist() == [2, 1, 4, 3]


APPROXIMATE = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


@pytest.mark.parametrize("name", APPROXIMATE)
def test_approximate_instruction(apply, device, name):
    x = np.float32([*np.linspace(-3, 3, 601), np.inf, -np.inf, np.nan])
    results = apply(f"{name}.approx.f32", "f32 f32", x, on_gpu=device == "cuda")
    with np.errstate(all="ignore"):
        expected = APPROXIMATE[name](x.astype(np.float64))
    # The emulator rounds correctly; a GPU keeps only to the bounds that PTX states.
    on_gpu = {"rtol": 2**-11 if name == "tanh" else 2**-21, "atol": 2**-20}
    np.testing.assert_allclose(
        results, expected, **(on_gpu if device == "cuda" else {"rtol": 2**-24})
    )
