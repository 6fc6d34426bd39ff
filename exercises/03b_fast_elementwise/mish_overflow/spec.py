from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output, Tolerance


def arguments(n: int, low: float, high: float) -> dict[str, Any]:
    return {"x": torch.empty(n).uniform_(low, high), "y": Output((n,)), "n": n}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"y": F.mish(x)}


def launch(kernel: Any, x: Tensor, y: Tensor, n: int) -> None:
    kernel[(n + 255) // 256, 256](x, y, n)


spec = KernelSpec(
    title="Mend an activation that overflows",
    kernel="mish",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"n": 37, "low": -4.0, "high": 4.0},
        {"n": 300, "low": -30.0, "high": 30.0},
        {"n": 300, "low": -100.0, "high": 100.0},
        {"n": 300, "low": -1e30, "high": 1e30},
    ],
    large=[{"n": 2**24, "low": -100.0, "high": 100.0}],
    tolerance=lambda: Tolerance(condition=2.0),
    hints=[
        "Follow v = 50 through the kernel by hand. The largest float is about exp(88.7).",
        "e becomes infinity, and infinity / infinity is NaN. The true tanh there is simply 1.",
        "Call tanhf, which copes even with infinity. Or return v itself when v > 20.",
    ],
)
