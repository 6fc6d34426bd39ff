from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(size: int, threads: int) -> dict[str, Any]:
    before = torch.rand(size)
    return {"x": Output((size,), start=before), "before": before, "threads": threads}


def reference(before: Tensor) -> dict[str, Tensor]:
    return {"x": before.flip(0)}


def launch(kernel: Any, x: Tensor, threads: int) -> None:
    kernel[(x.numel() + threads - 1) // threads, threads](x)


spec = KernelSpec(
    title="Reverse an array in place",
    kernel="reverse_in_place",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"size": 10, "threads": 4}, {"size": 1, "threads": 32}, {"size": 1001, "threads": 256}],
    large=[{"size": 2**24 + 5, "threads": 256}],
    hints=[
        "Threads run in no promised order. The only safe plan is one in which no thread touches "
        "an element that another writes.",
        "Nothing says that every thread must have work, or that a thread writes only one element.",
        "Let thread i swap x[i] with x[x.size - 1 - i]. How many threads should do so, if each "
        "pair is to be swapped just once?",
    ],
)
