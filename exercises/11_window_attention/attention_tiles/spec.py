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
    title="Share keys and values in tiles",
    kernel=f"attend<{DIM}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"heads": 1, "length": 3, "window": 1}, {"heads": 2, "length": 69, "window": 4}],
    large=[
        {"heads": 3, "length": 1001, "window": 300},
        {"heads": 16, "length": 2048, "window": 64},
    ],
    tolerance=lambda window: Tolerance(terms=DIM + 2 * window, condition=4),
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
