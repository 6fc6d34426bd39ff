from typing import Any

import torch
from torch import Tensor

from warpwise.course.checker.follow_ups import beyond_a_fixed_grid
from warpwise.course.spec import Budget, KernelSpec, Output

BUDGET_CASE = {"height": 64, "width": 128}
WHY = "A warp that works along a row uses all 8 values of each sector: 1,024 are enough."


def arguments(height: int, width: int) -> dict[str, Any]:
    return {"x": torch.randn(height, width), "out": Output((height, width))}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"out": x.flip(1)}


spec = KernelSpec(
    title="Mirror an image without wasting sectors",
    arguments=arguments,
    reference=reference,
    small=[
        {"height": 19, "width": 45},
        {"height": 1, "width": 1},
        # More pixels in a row, and then in a column, than a block has threads.
        {"height": 2, "width": 1030},
        {"height": 1030, "width": 3},
    ],
    follow_up=beyond_a_fixed_grid(
        lambda side: [{"height": 1, "width": side}, {"height": side, "width": 1}]
    ),
    large=[{"height": 4096, "width": 4096}],
    budgets=[
        Budget("load_sectors", 1300, BUDGET_CASE, WHY),
        Budget("store_sectors", 1300, BUDGET_CASE, WHY),
    ],
    hints=[
        "The 32 threads of a warp differ in the first value that cuda.grid(2) returns. "
        "How far apart in memory are the elements that they touch now?",
        "Make that first value the column. The grid was sized for it being the row, so it must "
        "change too.",
        "Write col, row = cuda.grid(2). With a block of (32, 8), the grid then needs enough blocks "
        "of 32 for the width, and enough blocks of 8 for the height, in that order.",
    ],
)
