from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(size: int, threads: int, spare_blocks: int = 0) -> dict[str, Any]:
    before, blocks = torch.randn(size), (size + threads - 1) // threads + spare_blocks
    x = Output((size,), start=before)
    return {"x": x, "before": before, "blocks": blocks, "threads": threads}


def reference(before: Tensor) -> dict[str, Tensor]:
    return {"x": before.flip(0)}


def launch(kernel: Any, x: Tensor, blocks: int, threads: int) -> None:
    kernel[blocks, threads](x)


spec = KernelSpec(
    title="Reverse an array in place",
    kernel="reverse_in_place",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"size": 10, "threads": 4},
        {"size": 1, "threads": 32},
        {"size": 2101, "threads": 256, "spare_blocks": 2},
    ],
    large=[{"size": 2**24 + 5, "threads": 256}],
    hints=[
        "Threads run in no promised order. The only safe plan is one in which no thread touches "
        "an element that another writes.",
        "Nothing says that every thread must have work, or that a thread writes only one element.",
        "Let thread i swap x[i] with x[x.size - 1 - i]. How many threads should do so, if each "
        "pair is to be swapped just once?",
    ],
)
