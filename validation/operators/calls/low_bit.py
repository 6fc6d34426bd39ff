"""Sample calls of the low-bit layers."""

import torch
from torch import Tensor

import warpwise as ww
from validation.operators.calls import HALF, Make


def _low_bit(
    make: Make, bits: int, tokens: int, rows: int, dtype: torch.dtype, columns: int = 384
) -> Tensor:
    weight = ww.ops.LowBitWeight.quantize(make(rows, columns) / columns**0.5, bits)
    return ww.ops.low_bit_swiglu(make(tokens, columns, dtype=dtype), weight, weight)


def _with_residual(make: Make, tokens: int, rows: int) -> Tensor:
    weight = ww.ops.LowBitWeight.quantize(make(rows, 384) / 384**0.5, 1)
    x, residual = make(tokens, 384, dtype=HALF), make(tokens, rows, dtype=HALF)
    return ww.ops.low_bit_linear(x, weight, residual)


def _packed(scales: Tensor) -> ww.ops.LowBitWeight:
    levels = torch.arange(16 * 128, device=scales.device).view(16, 128) % 3 - 1.0
    return ww.ops.LowBitWeight(ww.ops.LowBitWeight.quantize(levels, 2).codes, scales, 16)


CALLS = {
    "low_bit_gemv": lambda make: _low_bit(make, 1, 3, 77, HALF),
    "low_bit_gemm": lambda make: _low_bit(make, 2, 311, 1501, HALF),
    "low_bit_split": lambda make: _low_bit(make, 1, 125, 2001, HALF, columns=4096),
    "low_bit_float": lambda make: _low_bit(make, 2, 3, 77, torch.float32),
}
HOPPER_CALLS = {
    "low_bit_wide": lambda make: _low_bit(make, 2, 311, 2501, HALF),
    "low_bit_persistent": lambda make: _with_residual(make, 1001, 5000),
    "low_bit_cluster": lambda make: _low_bit(make, 1, 21, 77, torch.bfloat16, columns=4096),
}
SMALLEST = {
    "low_bit_linear": (
        lambda x, scales, residual: ww.ops.low_bit_linear(x, _packed(scales), residual),
        [(1, 128), (1, 1, 16), (1, 16)],
    ),
    "low_bit_swiglu": (
        lambda x, gate, up: ww.ops.low_bit_swiglu(x, _packed(gate), _packed(up)),
        [(1, 128), (1, 1, 16), (1, 1, 16)],
    ),
}
