from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output, Tolerance


def arguments(x: tuple[int, int], out: tuple[int, int]) -> dict[str, Any]:
    sizes = {"height": x[0], "width": x[1], "out_height": out[0], "out_width": out[1]}
    return {"x": torch.randn(x), "out": Output(out), **sizes}


def reference(x: Tensor, out_height: int, out_width: int) -> dict[str, Tensor]:
    size = out_height, out_width
    return {"out": F.interpolate(x[None, None], size, mode="bilinear", align_corners=True)[0, 0]}


def launch(kernel: Any, x: Tensor, out: Tensor) -> None:
    out_height, out_width = out.shape
    kernel[((out_width + 31) // 32, (out_height + 7) // 8), (32, 8)](x, out, *x.shape, *out.shape)


spec = KernelSpec(
    title="Resize an image smoothly",
    kernel="resize",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"x": (2, 2), "out": (3, 5)},
        {"x": (7, 11), "out": (19, 45)},
        {"x": (41, 23), "out": (10, 7)},
        {"x": (3, 70), "out": (37, 2)},
    ],
    large=[{"x": (500, 700), "out": (4000, 4099)}],
    # A float32 position is coarser the further it lies from the corner.
    tolerance=lambda height, width: Tolerance(condition=max(height, width)),
    hints=[
        "r and c have fractions, so convert to float before you divide. int(r) is the row above.",
        "Write __device__ float blend(float a, float b, float t), which gives a + t * (b - a). "
        "Blend along the row above, along the row below, and then between the two.",
        "On the last row there is no row below: use min(top + 1, height - 1), and likewise for "
        "the column to the right.",
    ],
)
