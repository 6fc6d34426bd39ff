from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(size: int, threads: int, spare_blocks: int = 0) -> dict[str, Any]:
    blocks = (size + threads - 1) // threads + spare_blocks
    return {"x": torch.randn(size), "out": Output((size,)), "blocks": blocks, "threads": threads}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"out": x.diff(append=x[-1:]).abs()}


def launch(kernel: Any, x: Tensor, out: Tensor, blocks: int, threads: int) -> None:
    kernel[blocks, threads](x, out)


spec = KernelSpec(
    title="Find edges without leaving the array",
    kernel="edges",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"size": 10, "threads": 8},
        {"size": 1, "threads": 32},
        {"size": 64, "threads": 32},
        {"size": 2001, "threads": 256, "spare_blocks": 2},
    ],
    large=[{"size": 2**24 + 5, "threads": 256}],
    hints=[
        "Take x.size = 10. Which elements does the thread with i = 9 read?",
        "There are three kinds of thread: those with a neighbour, the one on the last element, "
        "and spare ones past the end. What should each kind do?",
        "Take the difference only if i + 1 < x.size. Otherwise write 0, but only if i < x.size.",
    ],
)
