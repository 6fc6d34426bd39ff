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
    title="Share keys and values in tiles",
    kernel=f"attend<{DIM}>",
    instance=lambda q: f"attend<{q.shape[-1]}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"heads": 1, "length": 3, "window": 1},
        {"heads": 2, "length": 69, "window": 4},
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
            4000,
            {"heads": 1, "length": 128, "window": 128},
            "a block reads each key and value once, with neighbouring threads side by side",
        )
    ],
    hints=[
        "The tile's rows lie one after another in k: count * DIM floats from k[head + first * DIM] "
        "on. Forget the rows while copying, and let neighbouring threads take neighbouring floats.",
        "for (int e = threadIdx.x; e < count * DIM; e += QUERIES) visits each float once. Float e "
        "belongs in k_tile[e / DIM][e % DIM]. Row `row` of the tile is key first + row.",
        "Each turn needs two barriers, outside any `if`: one between copying and reading, and one "
        "between reading and the next turn's copying.",
    ],
)
