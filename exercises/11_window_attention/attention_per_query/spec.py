import math
from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output, Tolerance
from warpwise.measure.flops import attention_flops

DIM = 16


def arguments(heads: int, length: int, window: int, scores_near: float = 0) -> dict[str, Any]:
    q, k, v = (torch.randn(heads, length, DIM) for _ in range(3))
    if scores_near:  # beyond the range of exp, above it in one head and below it in the other
        q[..., 0] = math.sqrt(DIM)
        k[0, :, 0], k[1, :, 0] = scores_near, -scores_near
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
    title="Attention with one thread per query",
    kernel=f"attend<{DIM}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"heads": 1, "length": 3, "window": 1},
        {"heads": 2, "length": 70, "window": 5},
        {"heads": 2, "length": 6, "window": 9, "scores_near": 120},
    ],
    large=[
        {"heads": 3, "length": 1001, "window": 300},
        {"heads": 16, "length": 2048, "window": 64},
    ],
    tolerance=lambda k, window: Tolerance(terms=DIM + 2 * window, condition=k.abs().max().item()),
    flops=lambda q, window: attention_flops(q.shape, window),
    hints=[
        "Loop j from max(i - window, 0) to min(i + window, length - 1), both included. Element d "
        "of key j is k[head + j * DIM + d].",
        "Inside, use two loops over d, one after the other. The first adds up the score. The "
        "second needs the finished score, and updates output[d].",
        "Between the two loops put your online softmax, with fmaxf and expf: new_top, shrink, "
        "weight, total. Then output[d] = output[d] * shrink + weight * v[head + j * DIM + d].",
    ],
)
