import math
from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance
from warpwise.measure.flops import attention_flops

DIM = 16


def arguments(
    heads: int, length: int, window: int, dim: int = DIM, scores_near: float = 0
) -> dict[str, Any]:
    q, k, v = (torch.randn(heads, length, dim) for _ in range(3))
    if scores_near:  # beyond the range of exp, above it in one head and below it in the other
        q[..., 0] = math.sqrt(dim)
        k[0, :, 0], k[1, :, 0] = scores_near, -scores_near
        k[0, -1, 0] *= 2  # the last key dwarfs the rest, and some queries must not see it
    tensors = {"q": q, "k": k, "v": v, "out": Output(q.shape)}
    return tensors | {"length": length, "window": window, "scores_near": scores_near}


def reference(q: Tensor, k: Tensor, v: Tensor, length: int, window: int) -> dict[str, Tensor]:
    positions = torch.arange(length, device=q.device)
    hidden = (positions[:, None] - positions).abs() > window
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    return {"out": scores.masked_fill(hidden, -math.inf).softmax(-1) @ v}


def launch(
    kernel: Any, q: Tensor, k: Tensor, v: Tensor, out: Tensor, length: int, window: int
) -> None:
    kernel[(math.ceil(length / 64), len(q)), 64](q, k, v, out, length, window)


spec = KernelSpec(
    title="Skip the tiles outside the window",
    kernel=f"attend<{DIM}>",
    instance=lambda q: f"attend<{q.shape[-1]}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"heads": 1, "length": 3, "window": 1},
        # Query 63 sees the first key of a tile, and query 64 the last of another.
        {"heads": 2, "length": 101, "window": 33},
        {"heads": 1, "length": 3, "window": 9, "dim": 32},
        {"heads": 2, "length": 5, "window": 2, "scores_near": 120},
        {"heads": 3, "length": 2, "window": 0, "scores_near": 20_000},
    ],
    large=[
        {"heads": 3, "length": 1001, "window": 300},
        {"heads": 16, "length": 2048, "window": 64},
    ],
    tolerance=lambda window, scores_near: Tolerance(
        terms=DIM + 2 * window, condition=max(4, scores_near)
    ),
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
