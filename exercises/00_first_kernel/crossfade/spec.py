from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(size: int, blocks: int, threads: int) -> dict[str, Any]:
    tensors = {"a": torch.randn(size), "b": torch.randn(size), "mix": 2 * torch.rand(size) - 0.5}
    return tensors | {"out": Output((size,)), "blocks": blocks, "threads": threads}


def reference(a: Tensor, b: Tensor, mix: Tensor) -> dict[str, Tensor]:
    return {"out": a + mix * (b - a)}


def launch(
    kernel: Any, a: Tensor, b: Tensor, mix: Tensor, out: Tensor, blocks: int, threads: int
) -> None:
    kernel[blocks, threads](a, b, mix, out)


spec = KernelSpec(
    title="Three operations in one kernel",
    kernel="crossfade",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"size": 45, "blocks": 1, "threads": 64},
        {"size": 1024, "blocks": 4, "threads": 256},
        {"size": 2001, "blocks": 23, "threads": 96},
    ],
    large=[{"size": 2**24 + 5, "blocks": 65537, "threads": 256}],
    hints=[
        "It has the same three parts as the guarded invert: an index, a guard and a formula.",
        "Every array has the same length, so one guard covers them all. Keep every read inside it.",
        "i = cuda.grid(1); then, if i < out.size, assign the formula to out[i].",
    ],
)
