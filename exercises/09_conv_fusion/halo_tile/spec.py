from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(channels: int, filters: int, height: int, width: int) -> dict[str, Any]:
    return {
        "x": torch.randn(channels, height, width),
        "weight": torch.randn(filters, channels, 3, 3),
        "y": Output((filters, height, width)),
        "channels": channels,
        "height": height,
        "width": width,
    }


def reference(x: Tensor, weight: Tensor) -> dict[str, Tensor]:
    return {"y": F.conv2d(x, weight, padding=1)}


def launch(
    kernel: Any, x: Tensor, weight: Tensor, y: Tensor, channels: int, height: int, width: int
) -> None:
    grid = (width + 15) // 16, (height + 15) // 16, len(weight)
    kernel[grid, (16, 16)](x, weight, y, channels, height, width)


spec = KernelSpec(
    title="A tile with a halo",
    kernel="halo_conv",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"channels": 1, "filters": 1, "height": 3, "width": 4},
        {"channels": 3, "filters": 2, "height": 33, "width": 5},
        {"channels": 2, "filters": 3, "height": 19, "width": 35},
    ],
    large=[{"channels": 64, "filters": 64, "height": 128, "width": 128}],
    tolerance=lambda channels: Tolerance(terms=9 * channels),
    flops=lambda y, channels: 2 * 9 * channels * torch.Size(y.shape).numel(),
    budgets=[
        Budget(
            "load_sectors",
            3000,
            {"channels": 4, "filters": 1, "height": 32, "width": 32},
            "a block loads each pixel that it needs once, and reads it nine times from the tile",
        )
    ],
    hints=[
        "Forget which output a thread owns while you load. Number the threads 0 to 255 and the "
        "cells 0 to 323, and let thread t load cells t and t + 256.",
        "Cell i is tile[i / SIDE][i % SIDE]. It must be written even if it lies outside the image: "
        "shared memory does not start at zero.",
        "A thread's taps are tile[threadIdx.y + dy][threadIdx.x + dx]. One barrier goes between "
        "filling and reading, and another between reading and the next channel's filling.",
    ],
)
