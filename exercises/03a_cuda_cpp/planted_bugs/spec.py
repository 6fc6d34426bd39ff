from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(height: int, width: int) -> dict[str, Any]:
    shape = height, width
    return {"x": torch.randn(shape), "out": Output(shape), "height": height, "width": width}


def reference(x: Tensor, width: int) -> dict[str, Tensor]:
    return {"out": x * torch.arange(1, width + 1) / width}


def launch(kernel: Any, x: Tensor, out: Tensor, height: int, width: int) -> None:
    kernel[((width + 31) // 32, (height + 7) // 8), (32, 8)](x, out, height, width)


spec = KernelSpec(
    title="Find three planted bugs",
    kernel="fade",
    launch=launch,
    arguments=arguments,
    reference=reference,
    # The first case shows only one bug, the second adds another, and the third the last.
    small=[
        {"height": 32, "width": 32},
        {"height": 33, "width": 33},
        {"height": 40, "width": 45},
        {"height": 50, "width": 3},
    ],
    large=[{"height": 4000, "width": 4099}],
    hints=[
        "Each of the three statements before the store has one bug. Work out by hand what the "
        "thread at row 2, column 5 of a 4 x 10 image does, then the thread at row 2, column 12.",
        "What is 6 / 10 in C++? How far apart are two rows? Is a thread spare only when it is "
        "both below the image and to its right?",
        "Use || in the guard, row * width in the index, and float(col + 1) in the division.",
    ],
)
