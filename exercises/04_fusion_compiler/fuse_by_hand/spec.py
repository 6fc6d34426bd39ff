from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output


def arguments(n: int, scale: float = 1.0) -> dict[str, Any]:
    x, w, b = scale * torch.randn(n), torch.randn(n), torch.randn(n)
    return {"x": x, "w": w, "b": b, "y": Output((n,)), "n": n}


def reference(x: Tensor, w: Tensor, b: Tensor) -> dict[str, Tensor]:
    return {"y": F.gelu(x * w + b, approximate="tanh")}


def launch(kernel: Any, x: Tensor, w: Tensor, b: Tensor, y: Tensor, n: int) -> None:
    kernel[(n + 255) // 256, 256](x, w, b, y, n)


spec = KernelSpec(
    title="Fuse three kernels into one",
    kernel="fused_gelu",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"n": 37}, {"n": 256}, {"n": 2001}, {"n": 1001, "scale": 20.0}],
    large=[{"n": 2**24}],
    budgets=[
        Budget(
            "float64_flops",
            0,
            {"n": 256},
            "A bare 0.5 is a double, and so is the arithmetic around it: write 0.5f, and tanhf.",
        )
    ],
    hints=[
        "Numba's cuda.grid(1) is blockIdx.x * blockDim.x + threadIdx.x. Keep it in an int.",
        "Return if i >= n. Then keep x[i] * w[i] + b[i] in a float, since gelu uses it five times.",
        "C++ has no power operator (^ is exclusive or), so the cube is v * v * v. The function is "
        "tanhf, and each number ends in f: 0.5f * v * (1.0f + tanhf(...)).",
    ],
)
