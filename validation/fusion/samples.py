"""Expressions to try, as Python text, and the tensors that their names stand for.

As in PyTorch's own OpInfo samples, an operand is a tensor of any dtype that holds extreme values
too, a tensor with no dimensions, or a Python number that need not fit the other operand's dtype.
"""

import math
import random
from typing import NamedTuple

import torch
from torch import Tensor

from warpwise.fusion.graph import dtype_name
from warpwise.fusion.operations import COMPARISONS, STORED_AS

SIZE = 128  # whole vectors on any CPU: in 16 bits, PyTorch rounds the leftovers differently
DTYPES = {dtype_name(dtype): dtype for dtype in STORED_AS}
NUMBERS = [
    *("True", "0", "1", "2", "3", "(-1)", "(-3)", "127", "(-129)", "256", "257", "70001"),
    *("(2**31 + 1)", "(2**40 + 1)", "0.1", "0.5", "(-2.5)", "3.0", "0.3", "1e-9", "1e5", "1e39"),
    *("math.inf", "math.nan"),
]

# {x} is a tensor, {y} and {z} are tensors or numbers, {n} and {m} are numbers, and {s} and {t}
# are numbers of an ordinary size. IEEE 754 defines these results to the last bit.
EXACT = [
    *(f"{{x}} {sign} {{y}}" for sign in ("+", "-", "*", "/", "%", "&", "|", "^")),
    *(f"{{n}} {sign} {{x}}" for sign in ("+", "-", "*", "%", "&", "<")),
    *(f"{{x}} {sign} {{y}}" for sign in COMPARISONS.values()),
    *(f"{{x}}.clone().{name}_({{y}})" for name in ("add", "mul", "div", "clamp_max")),
    *(f"torch.{name}({{y}}, {{x}})" for name in ("mul", "div", "sub", "maximum", "minimum")),
    *(f"torch.logical_{name}({{x}}, {{y}})" for name in ("and", "or", "xor")),
    *(f"{{x}}.{name}()" for name in ("neg", "abs", "sign", "floor", "ceil", "trunc", "round")),
    *(f"{{x}}.{name}()" for name in ("square", "reciprocal", "relu", "logical_not", "nan_to_num")),
    *(f"{{x}}.{name}()" for name in ("isnan", "isinf", "isfinite", "bool", "bitwise_not")),
    *(f"{{x}}.{name}()" for name in ("half", "bfloat16", "float", "double")),
    # No language defines what a float too large for an integer becomes.
    *(
        f"{{x}}.nan_to_num().clamp(-1000, 1000).{name}()"
        for name in ("byte", "char", "short", "int", "long")
    ),
    *("{x}.clamp(min={y})", "{x}.clamp(max={y})", "{x}.clamp({n}, {m})", "{x}.clamp({y}, {z})"),
    *("torch.where(bool_a, {y}, {z})", "{x}.masked_fill(bool_a, {y})", "torch.full_like({x}, {n})"),
    *("{x}.nan_to_num({s}, {t})", "F.threshold({x}, {s}, {t})", "F.hardshrink({x}, {s})"),
    *("F.hardtanh({x}, -{s}, {n})", "F.relu6({x})", "F.leaky_relu({x}, {s})"),
    *("F.softshrink({x}, {s})", "{x} ** 2", "{x} ** (-1)", "{x} // {y}", "{n} // {x}"),
]
# These take several steps, and are exact once something discontinuous, like nan_to_num, follows.
EXACT += [
    f"({template}).nan_to_num(7)"
    for template in (
        *("{n} / {x}", "F.softsign({x})", "F.hardsigmoid({x})", "F.hardswish({x})"),
        *("torch.add({x}, {y}, alpha={s})", "torch.lerp({x}, {y}, {s})", "{x} ** 3", "{x} ** (-2)"),
        *("torch.addcmul({x}, {y}, {z}, value={s})", "torch.addcdiv({x}, {y}, {z}, value={s})"),
    )
]
# These come from a library, or take several steps that PyTorch's kernels do not all order alike.
CLOSE = [
    *(f"{{x}}.{name}()" for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")),
    *(f"{{x}}.{name}()" for name in ("sqrt", "rsqrt", "erf", "erfc", "sin", "cos", "tan", "asin")),
    *(f"{{x}}.{name}()" for name in ("acos", "atan", "sinh", "cosh", "tanh", "sigmoid")),
    *(f"F.{name}({{x}})" for name in ("selu", "logsigmoid", "hardsigmoid", "tanhshrink")),
    *(f"F.{name}({{x}}.clamp(-1e4, 1e4))" for name in ("gelu", "silu", "mish", "hardswish")),
    *("F.gelu({x}.clamp(-1e4, 1e4), approximate='tanh')", "F.elu({x}, {s})", "F.celu({x}, {s})"),
    *("F.softplus({x}, {s}, {t})", "torch.atan2({x}, {y})", "{x} ** {y}", "{n} ** {x}"),
    *("{n} / {x}", "F.softsign({x})", "{x} ** 3", "{x} ** (-2)", "{x} ** 0.5", "{x} ** (-0.5)"),
    *("torch.add({x}, {y}, alpha={s})", "torch.sub({x}, {y}, alpha={s})"),
    *("torch.rsub({x}, {y}, alpha={s})", "torch.lerp({x}, {y}, {s})", "{x}.lerp({y}, {z})"),
    *("torch.addcmul({x}, {y}, {z}, value={s})", "torch.addcdiv({x}, {y}, {z}, value={s})"),
]


class Sample(NamedTuple):
    text: str
    exact: bool  # whether it must equal PyTorch's to the last bit


def tensors(device: str) -> dict[str, Tensor]:
    """For each dtype: two vectors, two tensors with no dimensions, and one more on the CPU."""
    generator = torch.Generator().manual_seed(0)
    named: dict[str, Tensor] = {}
    for name, dtype in DTYPES.items():
        a, b = (_vector(dtype, generator) for _ in "ab")
        b[-8:] = a[-8:]  # ties
        large = 100001.0 if dtype.is_floating_point else 100001
        small = torch.tensor(0.3 if dtype.is_floating_point else -3).to(dtype)
        own = {"a": a, "b": b, "small": small, "large": torch.tensor(large).to(dtype)}
        named |= {f"{name}_{kind}": tensor.to(device) for kind, tensor in own.items()}
        named[f"{name}_host"] = small.clone()
    return named


def _vector(dtype: torch.dtype, generator: torch.Generator) -> Tensor:
    if dtype == torch.bool:
        return torch.rand(SIZE, generator=generator) < 0.5
    values = 3 * torch.randn(SIZE, generator=generator, dtype=torch.float64)
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        extremes = [0.0, -0.0, math.nan, math.inf, -math.inf, limits.max, limits.tiny, 1e-3, 300]
        extremes += [0.1, 0.3, 0.5, 1, -1, 2.5, -2.5, 3]
        values = values.to(dtype)
        values[: len(extremes)] = torch.tensor(extremes, dtype=torch.float64)
    else:
        values = (10 * values).long().to(dtype)
        values[:4] = torch.tensor([torch.iinfo(dtype).min, torch.iinfo(dtype).max, 1, 2])
        values[values == 0] = 3  # integer division by zero has no result to compare
        values[values == -1] = 3  # nor has the lowest integer over -1
    return values[torch.randperm(SIZE, generator=generator)]


def single_operations(count: int, rng: random.Random) -> list[Sample]:
    """Up to `count` mixes of operands for each operation."""
    return [
        Sample(text, template in EXACT)
        for template in EXACT + CLOSE
        for text in dict.fromkeys(_filled(template, rng) for _ in range(count))
    ]


def _filled(template: str, rng: random.Random) -> str:
    first = rng.choice(list(DTYPES))
    x_is_vector = rng.random() < 0.8

    def other() -> str:
        name = rng.choice([first, rng.choice(list(DTYPES))])
        kinds = ["a", "b", "b", "small", "large", *["host"] * x_is_vector]
        return rng.choice(NUMBERS) if rng.random() < 0.3 else f"{name}_{rng.choice(kinds)}"

    ordinary = ["1", "2", "3", "0.1", "0.3", "2.5", "200"]
    choices = {
        "x": f"{first}_{'a' if x_is_vector else rng.choice(['small', 'large'])}",
        **{name: other() for name in "yz"},
        **{name: rng.choice(NUMBERS) for name in "nm"},
        **{name: rng.choice(ordinary) for name in "st"},
    }
    return template.format(**choices)


_STEPS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "{}.clamp(min={})", "abs({})"]
_JUMPS = [
    *(
        "({0} > {1})",
        "({0} == {1})",
        "{0}.floor()",
        "{0}.round()",
        "{0}.sign()",
        "({0}.clamp(-99, 99) % 0.7)",
    ),
    *("{0}.double().float()", "{0}.bool()", "{0}.isinf()", "torch.where({0} <= {1}, 1, 2)"),
]


def chains(count: int, rng: random.Random) -> list[Sample]:
    """Several steps of arithmetic, and then one that shows the smallest difference."""

    def expression(dtype: str, depth: int) -> str:
        if depth == 0:
            return f"{dtype}_{rng.choice('ab')}"
        mixed = f"{rng.choice(list(DTYPES))}_{rng.choice(['b', 'small', 'host'])}"
        other = rng.choice([expression(dtype, depth - 1), mixed, "3", "0.1", "0.7"])
        return rng.choice(_STEPS).format(expression(dtype, depth - 1), other)

    floats = [name for name, dtype in DTYPES.items() if dtype.is_floating_point]
    return [
        Sample(rng.choice(_JUMPS).format(expression(dtype, 3), expression(dtype, 1)), True)
        for dtype in rng.choices(floats, k=count)
    ]
