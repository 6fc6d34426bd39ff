from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(
    planes: int, size: int, mean: float = 0.0, step: float = 0.0, eps: float = 1e-5
) -> dict[str, Any]:
    """Noise on a slope, so that groups differ in their means; or, given a step, a bare ramp."""
    if step:
        x = mean + step * torch.arange(size).expand(planes, size)
    else:
        x = mean + torch.randn(planes, size) + torch.linspace(-1, 2, size) + torch.rand(planes, 1)
    return {"x": x, "y": Output((planes, size)), "size": size, "eps": eps}


def reference(x: Tensor, eps: float) -> dict[str, Tensor]:
    return {"y": torch.nn.functional.layer_norm(x, x.shape[1:], eps=eps)}  # each row on its own


def launch(kernel: Any, x: Tensor, y: Tensor, size: int, eps: float) -> None:
    kernel[x.shape[0], 256](x, y, size, eps)


def tolerance(x: Tensor, size: int, eps: float) -> Tolerance:
    variance, mean = torch.var_mean(x.double(), dim=1, correction=0)
    return Tolerance(terms=size, condition=float((mean.abs() / (variance + eps).sqrt()).max()))


spec = KernelSpec(
    title="Find the mean and the variance in one pass",
    kernel="welford",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"planes": 7, "size": 5},
        {"planes": 1, "size": 16, "mean": 1000.0, "step": 0.001},
        {"planes": 2, "size": 256},
        {"planes": 3, "size": 1001, "mean": -5.0, "eps": 0.5},
        {"planes": 2, "size": 1500, "mean": 3000.0},
    ],
    large=[{"planes": 64, "size": 65_537, "mean": 100.0}, {"planes": 2048, "size": 16_384}],
    tolerance=tolerance,
    budgets=[
        Budget(
            "load_sectors",
            2200,
            {"planes": 2, "size": 4096},
            "one pass over x for the moments, and one for the output",
        )
    ],
    hints=[
        "Write merge first, straight from the formula. add_value can then be a merge with the "
        "group {1.0f, value, 0.0f}.",
        "On a plane of 5 values, 251 threads hold an empty group. What does your merge compute "
        "when both counts are 0?",
        "In merge, return a at once if the total count is 0. In warp_merge, for each distance 16, "
        "8, ..., 1, shuffle count, mean and m2 into a second Moments, and only then merge it in.",
    ],
)
