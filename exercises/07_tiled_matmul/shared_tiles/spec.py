from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(m: int, n: int, k: int) -> dict[str, Any]:
    a, b = torch.randn(m, k), torch.randn(k, n)
    return {"a": a, "b": b, "c": Output((m, n)), "m": m, "n": n, "k": k}


def reference(a: Tensor, b: Tensor) -> dict[str, Tensor]:
    return {"c": a @ b}


def launch(kernel: Any, a: Tensor, b: Tensor, c: Tensor, m: int, n: int, k: int) -> None:
    kernel[((n + 15) // 16, (m + 15) // 16), (16, 16)](a, b, c, m, n, k)


spec = KernelSpec(
    title="Multiply through shared tiles",
    kernel="shared_tiles",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"m": 2, "n": 3, "k": 4},
        {"m": 17, "n": 17, "k": 17},
        {"m": 19, "n": 37, "k": 49},
        {"m": 35, "n": 18, "k": 1},
        {"m": 64, "n": 64, "k": 64},
    ],
    large=[{"m": 1001, "n": 515, "k": 777}, {"m": 2048, "n": 2048, "k": 2048}],
    tolerance=lambda k: Tolerance(terms=k),
    flops=lambda m, n, k: 2 * m * n * k,
    budgets=[
        Budget(
            "load_sectors",
            6000,
            {"m": 64, "n": 64, "k": 64},
            "a block loads each element that it needs once, with tx running along the rows",
        )
    ],
    hints=[
        "In a step, a_tile holds the block's 16 rows of a, from column start on. "
        "b_tile holds the block's 16 columns of b, from row start on.",
        "a_tile[ty][tx] is a[row][start + tx], and b_tile[ty][tx] is b[start + ty][col]. Each has "
        "two indices that may be past the edge.",
        "The sum is over a_tile[ty][p] * b_tile[p][tx]. It needs a barrier before it, so that the "
        "tiles are complete, and one after it, so that nobody overwrites them early.",
    ],
)
