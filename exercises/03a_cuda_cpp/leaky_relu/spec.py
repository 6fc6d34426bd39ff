from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(n: int, slope: float, scale: float = 1) -> dict[str, Any]:
    return {"x": scale * torch.randn(n), "y": Output((n,)), "slope": slope, "n": n}


def reference(x: Tensor, slope: float) -> dict[str, Tensor]:
    return {"y": F.leaky_relu(x, slope)}


def launch(kernel: Any, x: Tensor, y: Tensor, slope: float, n: int) -> None:
    kernel[(n + 255) // 256, 256](x, y, slope, n)


spec = KernelSpec(
    title="A first kernel in C++",
    kernel="leaky_relu",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"n": 37, "slope": 0.1},
        {"n": 256, "slope": -0.25, "scale": 1e-20},
        {"n": 2001, "slope": 2.0, "scale": 1e30},
    ],
    large=[{"n": 2**24, "slope": 0.1}],
    hints=[
        "Start as `brighten` does: an int for the index, then a guard against n.",
        "Keep x[i] in a float. An if with an else will do, or `condition ? this : that`.",
        "After the guard: float v = x[i]; y[i] = v > 0.0f ? v : slope * v;",
    ],
)
