import math
from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance
from warpwise.measure.flops import attention_flops

DIM = 16


def arguments(heads: int, length: int, window: int) -> dict[str, Any]:
    q, k, v = (torch.randn(heads, length, DIM) for _ in range(3))
    return {"q": q, "k": k, "v": v, "out": Output(q.shape), "length": length, "window": window}


def reference(q: Tensor, k: Tensor, v: Tensor, length: int, window: int) -> dict[str, Tensor]:
    positions = torch.arange(length, device=q.device)
    hidden = (positions[:, None] - positions).abs() > window
    scores = q @ k.mT / math.sqrt(DIM)
    return {"out": scores.masked_fill(hidden, -math.inf).softmax(-1) @ v}


def launch(
    kernel: Any, q: Tensor, k: Tensor, v: Tensor, out: Tensor, length: int, window: int
) -> None:
    kernel[(math.ceil(length / 64), len(q)), 64](q, k, v, out, length, window)


spec = KernelSpec(
    title="Skip the tiles outside the window",
    kernel=f"attend<{DIM}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"heads": 1, "length": 3, "window": 1}, {"heads": 2, "length": 101, "window": 35}],
    large=[
        {"heads": 3, "length": 1001, "window": 300},
        {"heads": 16, "length": 2048, "window": 64},
    ],
    tolerance=lambda window: Tolerance(terms=DIM + 2 * window, condition=4),
    flops=lambda q, window: attention_flops(q.shape, window),
    budgets=[
        Budget(
            "load_sectors",
            15000,
            {"heads": 1, "length": 512, "window": 16},
            "a block reads only the tiles that hold a key which one of its queries sees",
        )
    ],
    hints=[
        "All threads of a block fill one tile and meet at its barriers, so begin and end may "
        "depend on blockIdx.x, but not on i or threadIdx.x.",
        "The block's queries are blockIdx.x * QUERIES and the QUERIES - 1 after it. Which is the "
        "earliest key that the first one sees, and the latest key that the last one sees?",
        "Go back `window` keys from the first query, but not below 0. Go `window` keys beyond the "
        "last query, and one more because end is excluded, but not beyond length. If k is "
        "still read below 0, the subtraction is unsigned: put the first query in an int.",
    ],
)
