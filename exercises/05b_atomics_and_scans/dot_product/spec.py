from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(size: int) -> dict[str, Any]:
    a, b = torch.rand(size) + 0.5, torch.rand(size) + 0.5
    return {"a": a, "b": b, "total": Output((1,), start=0.0), "size": size}


def reference(a: Tensor, b: Tensor) -> dict[str, Tensor]:
    return {"total": (a @ b).reshape(1)}


def launch(kernel: Any, a: Tensor, b: Tensor, total: Tensor, size: int) -> None:
    blocks = 4 if size < 100_000 else 1024
    kernel[blocks, 256](a, b, total, size)


spec = KernelSpec(
    title="A dot product with few atomics",
    kernel="dot_product",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"size": 5}, {"size": 700}, {"size": 3001}],
    large=[{"size": 2**24}],
    tolerance=lambda size: Tolerance(terms=size),
    budgets=[
        Budget("global_atomics", 4, {"size": 4096}, "each of the 4 blocks adds its whole sum once"),
        Budget(
            "load_sectors", 1100, {"size": 4096}, "neighbouring threads read neighbouring values"
        ),
    ],
    hints=[
        "A thread can add up its own products in a variable, with no atomic at all.",
        "block_sum turns 256 threads' sums into one. It holds a barrier, so every thread must call "
        "it, outside the loop.",
        "After the loop: `float of_block = block_sum(sum);`, and then only thread 0 calls "
        "atomicAdd(total, of_block).",
    ],
)
