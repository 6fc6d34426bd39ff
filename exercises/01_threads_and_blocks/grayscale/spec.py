from typing import Any

import torch
from torch import Tensor

from warpwise.course.checker.follow_ups import beyond_a_fixed_grid
from warpwise.course.spec import KernelSpec, Output, Tolerance


def arguments(height: int, width: int, low: float = 0, high: float = 1) -> dict[str, Any]:
    image = torch.empty(height, width, 3).uniform_(low, high)
    return {"image": image, "weights": torch.rand(3), "gray": Output((height, width))}


def reference(image: Tensor, weights: Tensor) -> dict[str, Tensor]:
    return {"gray": (image * weights).sum(dim=2)}


spec = KernelSpec(
    title="Turn a photograph gray, with your own launch",
    arguments=arguments,
    reference=reference,
    small=[
        {"height": 19, "width": 45},
        {"height": 1, "width": 1},
        # More pixels in a row, and then in a column, than a block has threads.
        {"height": 2, "width": 1030, "high": 255},
        {"height": 1030, "width": 3, "low": -1},
    ],
    follow_up=beyond_a_fixed_grid(
        lambda side: [{"height": 1, "width": side}, {"height": side, "width": 1}]
    ),
    large=[{"height": 2161, "width": 3841}],
    tolerance=lambda: Tolerance(terms=3),
    hints=[
        "Start with col, row = cuda.grid(2). A thread can now be outside the image in two ways.",
        "Pick a block such as (32, 8): 32 threads along x and 8 along y. How many such blocks "
        "cover the width, and how many the height? Round up.",
        "The grid is ((width + 31) // 32, (height + 7) // 8). In the kernel, test row against "
        "gray.shape[0] and col against gray.shape[1], then add up the three products.",
    ],
)
