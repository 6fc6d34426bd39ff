"""PyTorch's many ways to say a thing, each reduced to the operations of operations.py.

A spelling is found by name, so one entry serves `torch.relu(x)`, `F.relu(x)`, `x.relu()` and
`nn.ReLU()(x)`. It takes the tracer, then PyTorch's own arguments with stand-ins for the tensors.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from warpwise.fusion.graph import FusionError, Number
from warpwise.fusion.operations import COMPARISONS, OPERATIONS

Spelling = Callable[..., Any]


def _unary(op: str) -> Spelling:
    return lambda t, x: t.record(op, x)


def _binary(op: str) -> Spelling:
    return lambda t, x, other: t.record(op, x, other)


def _scaled(op: str) -> Spelling:
    return lambda t, x, other, *, alpha=None: t.record(
        op, x, other if alpha is None else alpha * other
    )


def _logical(op: str) -> Spelling:
    return lambda t, x, other: t.record(op, x.bool(), other.bool())


def _cast(dtype: torch.dtype) -> Spelling:
    return lambda t, x: t.cast(x, dtype)


def _extreme(op: str) -> Spelling:
    def spelling(t: Any, x: Any, other: Any = 0, **reducing: Any) -> Any:
        if isinstance(other, int) or reducing:
            raise FusionError(f"cannot fuse {op[:3]} over a tensor: it is a reduction")
        return t.record(op, x, other)

    return spelling


def _div(t: Any, x: Any, other: Any, *, rounding_mode: str | None = None) -> Any:
    if rounding_mode not in (None, "floor"):
        raise FusionError(f"cannot fuse div with rounding_mode={rounding_mode!r}")
    return t.record("floor_divide" if rounding_mode else "div", x, other)


# A general power costs dozens of instructions, and these cost a few.
_CHEAP_POWERS: dict[float, Spelling] = {
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: lambda x: x.sqrt(),
    -0.5: lambda x: x.rsqrt(),
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}


def _pow(t: Any, x: Any, exponent: Any) -> Any:
    if isinstance(exponent, Number) and exponent in _CHEAP_POWERS:
        x = t.cast(x, t.result_dtype("pow", x, abs(exponent)))
        if exponent > 0 or x.dtype.is_floating_point:
            return _CHEAP_POWERS[exponent](x)
    return t.record("pow", x, exponent)


def _clamp(t: Any, x: Any, min: Any = None, max: Any = None) -> Any:
    if min is None and max is None:
        raise FusionError("clamp needs a min or a max")
    x = x if min is None else t.record("clamp_min", x, min)
    return x if max is None else t.record("clamp_max", x, max)


def _nan_to_num(t: Any, x: Any, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Any:
    largest = torch.finfo(x.dtype).max
    y = x.masked_fill(x == math.inf, largest if posinf is None else posinf)
    y = y.masked_fill(x == -math.inf, -largest if neginf is None else neginf)
    return y.masked_fill(x.isnan(), 0 if nan is None else nan)


def _gelu(t: Any, x: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise FusionError(f"gelu's approximate must be 'none' or 'tanh', not {approximate!r}")
    return t.record("gelu_tanh" if approximate == "tanh" else "gelu", x)


def _dropout(t: Any, x: Any, p: float = 0.5, training: bool = True) -> Any:
    if training and p > 0:
        raise FusionError("cannot fuse dropout while training: it draws random numbers")
    return x


def _to(t: Any, x: Any, dtype: Any) -> Any:
    dtype = getattr(dtype, "dtype", dtype)  # x.to(y) means y's dtype
    if not isinstance(dtype, torch.dtype):
        raise FusionError(f"cannot fuse to({dtype!r}): only a change of dtype can be fused")
    return t.cast(x, dtype)


_BINARY = ("mul", "floor_divide", "remainder", "atan2", "maximum", "minimum", *COMPARISONS)

SPELLINGS: dict[str, Spelling] = {
    # Most operations take one tensor, and are spelled as they are named.
    **{op: _unary(op) for op, how in OPERATIONS.items() if "{1}" not in (how.on_floats or "{1}")},
    **{op: _binary(op) for op in _BINARY},
    "add": _scaled("add"),
    "sub": _scaled("sub"),
    "rsub": lambda t, x, other: t.record("sub", other, x),
    "div": _div,
    "pow": _pow,
    "square": lambda t, x: x**2,
    "reciprocal": lambda t, x: 1 / x,
    "lerp": lambda t, x, end, weight: x + weight * (end - x),
    "addcmul": lambda t, x, tensor1, tensor2, *, value=1: x + value * tensor1 * tensor2,
    "addcdiv": lambda t, x, tensor1, tensor2, *, value=1: x + value * (tensor1 / tensor2),
    # Choosing.
    "where": lambda t, condition, input, other: t.record("where", condition, input, other),
    "masked_fill": lambda t, x, mask, value: t.record("where", mask, t.fill(x, value), x),
    "max": _extreme("maximum"),
    "min": _extreme("minimum"),
    "clamp": _clamp,
    "clamp_min": lambda t, x, min: _clamp(t, x, min=min),
    "clamp_max": lambda t, x, max: _clamp(t, x, max=max),
    "nan_to_num": _nan_to_num,
    "isnan": lambda t, x: x != x,
    "isinf": lambda t, x: abs(x) == math.inf,
    "isfinite": lambda t, x: abs(x) < math.inf,
    **{f"logical_{op}": _logical(f"bitwise_{op}") for op in ("and", "or", "xor")},
    **{f"bitwise_{op}": _binary(f"bitwise_{op}") for op in ("and", "or", "xor")},
    "bitwise_not": lambda t, x: t.record(
        "logical_not" if x.dtype == torch.bool else "bitwise_not", x
    ),
    # Activations.
    "gelu": _gelu,
    "leaky_relu": lambda t, x, negative_slope=0.01: t.record("leaky_relu", x, negative_slope),
    "elu": lambda t, x, alpha=1.0: t.record("elu", x, alpha),
    "celu": lambda t, x, alpha=1.0: t.record("celu", x, alpha),
    "selu": lambda t, x: 1.0507009873554805 * t.record("elu", x, 1.6732632423543772),
    "softplus": lambda t, x, beta=1.0, threshold=20.0: t.record("softplus", x, beta, threshold),
    "softsign": lambda t, x: x / (1 + abs(x)),
    "tanhshrink": lambda t, x: x - x.tanh(),
    "hardtanh": lambda t, x, min_val=-1.0, max_val=1.0: t.record("hardtanh", x, min_val, max_val),
    "relu6": lambda t, x: t.record("hardtanh", x, 0.0, 6.0),
    "hardsigmoid": lambda t, x: t.record("hardtanh", x + 3, 0.0, 6.0) * (1 / 6),
    "hardswish": lambda t, x: x * t.call("hardsigmoid", x),
    "hardshrink": lambda t, x, lambd=0.5: x.masked_fill(abs(x) <= lambd, 0),
    "softshrink": lambda t, x, lambd=0.5: x - x.clamp(-lambd, lambd),
    "threshold": lambda t, x, threshold, value: x.masked_fill(x <= threshold, value),
    "dropout": _dropout,
    # Dtypes, and tensors of one value.
    "to": _to,
    "float": _cast(torch.float32),
    "double": _cast(torch.float64),
    "half": _cast(torch.float16),
    "bfloat16": _cast(torch.bfloat16),
    "int": _cast(torch.int32),
    "long": _cast(torch.int64),
    "bool": _cast(torch.bool),
    "clone": lambda t, x: t.copy(x),
    "full_like": lambda t, x, fill_value, *, dtype=None: t.fill(x, fill_value, dtype),
    "zeros_like": lambda t, x, *, dtype=None: t.fill(x, 0, dtype),
    "ones_like": lambda t, x, *, dtype=None: t.fill(x, 1, dtype),
}

_ALIASES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "true_divide": "div",
    "negative": "neg",
    "absolute": "abs",
    "clip": "clamp",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "not_equal": "ne",
    "expit": "sigmoid",
    "logsigmoid": "log_sigmoid",
    "_threshold": "threshold",
    "type": "to",
    "type_as": "to",
}
SPELLINGS |= {alias: SPELLINGS[name] for alias, name in _ALIASES.items()}
