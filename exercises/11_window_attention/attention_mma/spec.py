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
    q, k, v = q.half(), k.half(), v.half()
    tensors = {"q": q, "k": k, "v": v, "out": Output(q.shape, torch.float16)}
    return tensors | {"length": length, "window": window, "scores_near": scores_near}


def reference(q: Tensor, k: Tensor, v: Tensor, length: int, window: int) -> dict[str, Tensor]:
    positions = torch.arange(length, device=q.device)
    hidden = (positions[:, None] - positions).abs() > window
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    return {"out": scores.masked_fill(hidden, -math.inf).softmax(-1) @ v}


def launch(
    kernel: Any, q: Tensor, k: Tensor, v: Tensor, out: Tensor, length: int, window: int
) -> None:
    kernel[(math.ceil(length / 16), len(q)), 32](q, k, v, out, length, window)


spec = KernelSpec(
    title="Attention on tensor cores",
    kernel=f"attend<{DIM}>",
    instance=lambda q: f"attend<{q.shape[-1]}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"heads": 1, "length": 8, "window": 8},
        {"heads": 1, "length": 5, "window": 2, "dim": 32},
        # Query 15 sees the first key of a tile, and query 16 the last of another.
        {"heads": 2, "length": 43, "window": 9},
        {"heads": 2, "length": 11, "window": 2, "scores_near": 120},
        {"heads": 3, "length": 9, "window": 0, "scores_near": 20_000},
    ],
    large=[
        {"heads": 3, "length": 1001, "window": 300},
        {"heads": 16, "length": 2048, "window": 64},
    ],
    tolerance=lambda window, scores_near: Tolerance(
        terms=DIM + 2 * window, condition=scores_near, through=torch.float16
    ),
    flops=lambda q, window: attention_flops(q.shape, window),
    budgets=[
        Budget(
            "steps_per_thread",
            5500,
            {"heads": 1, "length": 128, "window": 128},
            "tensor cores compute both products, so a lane spends its steps on the softmax",
        )
    ],
    hints=[
        "Treat r = 0 and r = 1 as two separate online softmaxes, each of which gets two scores per "
        "turn. Multiply the scores by rsqrtf(DIM), and set one to -INFINITY if its key is outside "
        "the window or at or beyond length.",
        "A row's eight scores are spread over the four lanes with the same g. Take fmaxf with "
        "__shfl_xor_sync(0xffffffff, x, 1), then with 2, and all four hold the row's maximum. Row "
        "r of the output is output[n][2 * r] and output[n][2 * r + 1].",
        "__floats2half2_rn of a row's two weights is already mma's `upper` (r = 0) or `lower` "
        "(r = 1). For output[n], b is down(v, first + 2 * t, 8 * n + g).",
    ],
)
