from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output


def arguments(size: int) -> dict[str, Any]:
    x = torch.randint(-50, 100, (size,), dtype=torch.int32)
    return {"x": x, "y": Output((size,), torch.int32)}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"y": x.cumsum(dim=0, dtype=torch.int32)}


LONG = {"size": 70_001}

spec = KernelSpec(
    title="Running totals of any length",
    arguments=arguments,
    reference=reference,
    small=[{"size": 5}, {"size": 300}, {"size": 2049}, LONG],
    large=[{"size": 5_000_011}],
    budgets=[
        Budget("steps_per_thread", 3000, LONG, "many blocks share the work, each scanning a chunk"),
        Budget(
            "load_sectors", 45_000, LONG, "values are read a few times, beside their neighbours"
        ),
    ],
    hints=[
        "If every block scans its own chunk, each result is short by the same amount throughout a "
        "chunk. What is that amount?",
        "Have the first kernel also write each chunk's total. The running totals of those are what "
        "the chunks are missing, and a last kernel adds them.",
        "Scanning the totals is the same problem on a shorter tensor, so launch can call itself "
        "until one chunk is left. Chunk b then adds running_totals[b - 1].",
    ],
)
