from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output, Tolerance


def arguments(channels: int, filters: int, height: int, width: int, stride: int) -> dict[str, Any]:
    pixels = ((height - 1) // stride + 1) * ((width - 1) // stride + 1)
    return {
        # Means well away from zero, so that a wrong count shows.
        "x": torch.randn(channels, height, width) + 1,
        "weight": torch.randn(filters, channels, 3, 3) + 1 / channels**0.5,
        "y": Output((filters, pixels)),
        "means": Output((filters, (pixels + 63) // 64)),
        "m2s": Output((filters, (pixels + 63) // 64)),
        "channels": channels,
        "filters": filters,
        "height": height,
        "width": width,
        "stride": stride,
    }


def reference(x: Tensor, weight: Tensor, stride: int) -> dict[str, Tensor]:
    y = F.conv2d(x, weight, stride=stride, padding=1).flatten(1)
    tiles = F.pad(y, (0, -y.shape[1] % 64), value=torch.nan).unflatten(1, (-1, 64))
    means = tiles.nanmean(2)
    return {"y": y, "means": means, "m2s": (tiles - means[..., None]).square().nansum(2)}


def launch(kernel: Any, **arguments: Any) -> None:
    filters, pixels = arguments["y"].shape
    kernel[((pixels + 63) // 64, (filters + 63) // 64), (16, 16)](*arguments.values())


spec = KernelSpec(
    title="Statistics in the epilogue",
    kernel="conv_statistics",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"channels": 1, "filters": 2, "height": 8, "width": 8, "stride": 1},
        {"channels": 2, "filters": 3, "height": 6, "width": 9, "stride": 2},
        {"channels": 1, "filters": 3, "height": 37, "width": 14, "stride": 3},
        {"channels": 3, "filters": 67, "height": 7, "width": 11, "stride": 1},
    ],
    large=[{"channels": 64, "filters": 64, "height": 128, "width": 128, "stride": 1}],
    tolerance=lambda channels: Tolerance(terms=9 * channels + 64, condition=4),
    flops=lambda y, channels: 2 * 9 * channels * torch.Size(y.shape).numel(),
    hints=[
        "Look at the failing case: is its tile full? One mistake shows even then, and two only "
        "when it is not.",
        "A warp is 32 threads and a row of the block is 16. Which thread does lane 0 exchange with "
        "at a distance of 16, and whose filter does that thread hold?",
        "Start the shuffles at 8. Divide by count. Add to m2 only if threadIdx.x + 16 * j < count.",
    ],
)
