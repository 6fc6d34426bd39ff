from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output

THREADS = 256


def arguments(size: int, amount: float) -> dict[str, Any]:
    return {"x": torch.rand(size), "out": Output((size,)), "amount": amount}


def reference(x: Tensor, amount: float) -> dict[str, Tensor]:
    return {"out": ((x - 0.5) * amount + 0.5).clamp(0, 1)}


def launch(kernel: Any, x: Tensor, out: Tensor, amount: float) -> None:
    kernel[(x.numel() + THREADS - 1) // THREADS, THREADS](x, out, amount)


spec = KernelSpec(
    title="Raise the contrast in float32",
    kernel="contrast",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"size": 45, "amount": 1.7}, {"size": 1001, "amount": 2.3}],
    large=[{"size": 2**24 + 5, "amount": 1.7}],
    budgets=[
        Budget(
            "float64_flops",
            0,
            {"size": 1001, "amount": 2.3},
            "Convert every operand that is not a float32 before it is used.",
        )
    ],
    hints=[
        "List everything in the two lines that is not a float32. There is more than the literals.",
        "Converting the result is too late: the arithmetic has been done by then. Convert each "
        "operand before it is used.",
        "Write float32(0.5) for each 0.5, float32(amount) for amount, and likewise for 0 and 1.",
    ],
)
