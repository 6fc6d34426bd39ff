from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output


def arguments(size: int, amount: float, threads: int = 256) -> dict[str, Any]:
    x = 2 * torch.rand(size) - 0.5
    x[:2] = torch.tensor([-2.0, 3.0])  # beyond either limit, for every amount
    return {"x": x, "out": Output((size,)), "amount": amount, "threads": threads}


def reference(x: Tensor, amount: float) -> dict[str, Tensor]:
    return {"out": ((x - 0.5) * amount + 0.5).clamp(0, 1)}


def launch(kernel: Any, x: Tensor, out: Tensor, amount: float, threads: int) -> None:
    kernel[(x.numel() + threads - 1) // threads, threads](x, out, amount)


spec = KernelSpec(
    title="Raise the contrast in float32",
    kernel="contrast",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"size": 45, "amount": 1.7}, {"size": 2001, "amount": -0.6, "threads": 96}],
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
