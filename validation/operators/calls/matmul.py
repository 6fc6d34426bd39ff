"""Sample calls of `ww.ops.matmul`."""

import torch
from torch import Tensor

import warpwise as ww
from validation.operators.calls import HALF, ROWS, Make


def _matmul(make: Make, dtype: torch.dtype) -> Tensor:
    return ww.ops.matmul(make(133, 77, dtype=dtype), make(77, 151, dtype=dtype))


def _hopper_matmul(make: Make, m: int, n: int, k: int, transposed: bool = False) -> Tensor:
    a = make(k, m, dtype=HALF).T if transposed else make(m, k, dtype=HALF)
    b = make(n, k, dtype=HALF).T if transposed else make(k, n, dtype=HALF)
    return ww.ops.matmul(a, b)


CALLS = {
    "matmul_float": lambda make: _matmul(make, torch.float32),
    "matmul_half": lambda make: _matmul(make, HALF),
    "matmul_pairs": lambda make: ww.ops.matmul(
        make(30, 2002, dtype=HALF), make(2002, 830, dtype=HALF)
    ),
    "matmul_tiny_k": lambda make: ww.ops.matmul(
        make(70, 21, dtype=HALF), make(21, 151, dtype=HALF)
    ),
    "matmul_few_rows": lambda make: ww.ops.matmul(make(3, 5001), make(5001, 75)),
    "matmul_strided": lambda make: ww.ops.matmul(make(70, 4096)[:, ::2], make(2048, 72)),
}
HOPPER_CALLS = {
    "matmul_small_ragged": lambda make: _hopper_matmul(make, 133, 151, 601),
    "matmul_two_tiles_each": lambda make: _hopper_matmul(make, 17_001, 40, 77),
    "matmul_medium": lambda make: _hopper_matmul(make, 1101, 1000, 77, transposed=True),
    "matmul_odd_tiles_down": lambda make: _hopper_matmul(make, 1401, 3001, 301),
    "matmul_deep": lambda make: _hopper_matmul(make, 301, 520, 9000),
    "matmul_swapped": lambda make: _hopper_matmul(make, 270, 8200, 1024),
    "matmul_swapped_ragged": lambda make: _hopper_matmul(make, 75, 2051, 1024),
    "matmul_cluster": lambda make: _hopper_matmul(make, 1601, 1400, 301),
}
SMALLEST = {"matmul": (ww.ops.matmul, [ROWS, (16, 8)])}
