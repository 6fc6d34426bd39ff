import math
from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output, Tolerance

DIM = 16


def arguments(heads: int, length: int, window: int, padding: int) -> dict[str, Any]:
    q, k, v = (torch.randn(heads, length, DIM) for _ in range(3))
    positions = torch.arange(length)
    keep = (positions >= padding) & (positions % 7 != 6)
    return {
        "q": q,
        "k": k,
        "v": v,
        "keep": keep,
        "out": Output(q.shape),
        "length": length,
        "window": window,
    }


def reference(q: Tensor, k: Tensor, v: Tensor, keep: Tensor, window: int) -> dict[str, Tensor]:
    positions = torch.arange(len(keep), device=q.device)
    hidden = ((positions[:, None] - positions).abs() > window) | ~keep
    scores = q @ k.mT / math.sqrt(DIM)
    return {"out": scores.masked_fill(hidden, -math.inf).softmax(-1).nan_to_num() @ v}


def launch(
    kernel: Any, q: Tensor, k: Tensor, v: Tensor, keep: Tensor, out: Tensor, window: int
) -> None:
    heads, length, _ = q.shape
    kernel[(math.ceil(length / 64), heads), 64](q, k, v, keep, out, length, window)


spec = KernelSpec(
    title="Hide padding without making NaNs",
    kernel=f"attend<{DIM}>",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"heads": 1, "length": 4, "window": 1, "padding": 1},
        {"heads": 1, "length": 4, "window": 1, "padding": 2},
        {"heads": 2, "length": 70, "window": 4, "padding": 11},
    ],
    large=[{"heads": 16, "length": 2047, "window": 64, "padding": 300}],
    tolerance=lambda window: Tolerance(terms=DIM + 2 * window, condition=4),
    hints=[
        "Follow a query whose first key is hidden through one turn of the loop, on paper. What "
        "are top, score and new_top? What is top - new_top?",
        "A hidden key should leave top, total and output exactly as they were. What is the "
        "simplest way to make one turn of a loop do nothing?",
        "Skip a hidden key with `continue`. A query with no key at all then ends with total == 0: "
        "write 0 in place of 0 / 0.",
    ],
)
