from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(rows: int, columns: int, offset: float = 0) -> dict[str, Any]:
    x = 2 * torch.randn(rows, columns) + offset
    if offset:
        x[-1, -1] += 200  # only one lane meets this row's top
    return {"x": x, "y": Output(x.shape), "columns": columns}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"y": x.softmax(-1)}


def launch(kernel: Any, x: Tensor, y: Tensor, columns: int) -> None:
    kernel[len(x), 32](x, y, columns)


spec = KernelSpec(
    title="Merge partial softmaxes",
    kernel="softmax",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"rows": 1, "columns": 32},
        {"rows": 2, "columns": 33, "offset": 1000},
        {"rows": 3, "columns": 101, "offset": -20_000},
        {"rows": 35, "columns": 33, "offset": -1e35},
    ],
    large=[{"rows": 8192, "columns": 4099}],
    tolerance=lambda columns: Tolerance(terms=columns, condition=8),
    budgets=[
        Budget(
            "load_sectors",
            300,
            {"rows": 1, "columns": 1024},
            "one pass finds both the top and the total, and a second writes the result",
        ),
    ],
    hints=[
        "The merged top is the higher of the two. By what factor does a's total change when it "
        "is measured from that top in place of a.top? And b's?",
        "total = a.total * expf(a.top - top) + b.total * expf(b.top - top). One of the two "
        "factors is 1.",
        "warp_merge is warp_sum with merge in place of +. A shuffle moves one float, so fetch "
        "the other lane's top and total with two shuffles, and only then merge.",
    ],
)
