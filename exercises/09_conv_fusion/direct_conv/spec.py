from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output, Tolerance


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
    title="A direct convolution",
    kernel="direct_conv",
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
    hints=[
        "Three nested loops: over the channel, then dy and dx from 0 to 2. Work out the input's "
        "row and column first, and test both before you load.",
        "A pointer has one index. For a shape [A, B, C], element [a][b][c] lies at "
        "(a * B + b) * C + c; a fourth dimension continues the pattern.",
        "The pixel is x[(c * height + in_row) * width + in_col], and its weight is "
        "weight[((filter * channels + c) * 3 + dy) * 3 + dx].",
    ],
)
