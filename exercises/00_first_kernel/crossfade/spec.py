from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output

THREADS = 256


def arguments(size: int) -> dict[str, Any]:
    a, b, mix = (torch.rand(size) for _ in range(3))
    return {"a": a, "b": b, "mix": mix, "out": Output((size,))}


def reference(a: Tensor, b: Tensor, mix: Tensor) -> dict[str, Tensor]:
    return {"out": a + mix * (b - a)}


def launch(kernel: Any, a: Tensor, b: Tensor, mix: Tensor, out: Tensor) -> None:
    kernel[(out.numel() + THREADS - 1) // THREADS, THREADS](a, b, mix, out)


spec = KernelSpec(
    title="Three operations in one kernel",
    kernel="crossfade",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[{"size": 45}, {"size": 1001}],
    large=[{"size": 2**24 + 5}],
    hints=[
        "It has the same three parts as the guarded invert: an index, a guard and a formula.",
        "Every array has the same length, so one guard covers them all. Keep every read inside it.",
        "i = cuda.grid(1); then, if i < out.size, assign the formula to out[i].",
    ],
)
