from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(size: int, blocks: int, sign: int = 1) -> dict[str, Any]:
    """Four products in five have the given sign, so the total never cancels."""
    a, b = torch.rand(size) + 0.5, sign * (torch.rand(size) + 0.5)
    a[1::2] *= -1
    b[1::2] *= -1
    b[4::5] *= -0.5
    return {"a": a, "b": b, "total": Output((1,), start=0.0), "size": size, "blocks": blocks}


def reference(a: Tensor, b: Tensor) -> dict[str, Tensor]:
    return {"total": (a @ b).reshape(1)}


def launch(kernel: Any, a: Tensor, b: Tensor, total: Tensor, size: int, blocks: int) -> None:
    kernel[blocks, 256](a, b, total, size)


BUDGET_CASE = {"size": 4096, "blocks": 4}

spec = KernelSpec(
    title="A dot product with few atomics",
    kernel="dot_product",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"size": 5, "blocks": 4},
        {"size": 700, "blocks": 1, "sign": -1},
        {"size": 3001, "blocks": 3},
        {"size": 10_001, "blocks": 37},
    ],
    large=[{"size": 2**24, "blocks": 1024}],
    tolerance=lambda size: Tolerance(terms=size),
    budgets=[
        Budget("global_atomics", 4, BUDGET_CASE, "each of the 4 blocks adds its whole sum once"),
        Budget("load_sectors", 1100, BUDGET_CASE, "neighbouring threads read neighbouring values"),
    ],
    hints=[
        "A thread can add up its own products in a variable, with no atomic at all.",
        "block_sum turns 256 threads' sums into one. It holds a barrier, so every thread must call "
        "it, outside the loop.",
        "After the loop: `float of_block = block_sum(sum);`, and then only thread 0 calls "
        "atomicAdd(total, of_block).",
    ],
)
