"""How the operators of kernels/transformer/ name their kernels and size their grids."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from warpwise import jit
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.arguments import CUDA_TYPES
from warpwise.ops.common.offsets import check_steps

Run = Callable[..., None]  # takes what changes from call to call: the tensors, and any eps
# A model repeats its shapes, and on small ones preparing a launch takes longer than running it.
REMEMBERED_SHAPES = 1024


@dataclass(frozen=True)
class Tiling:
    """A block's threads, and how many vectors each loads before it uses the first."""

    threads: int
    vectors: int

    def blocks(self, vectors: int) -> int:
        return ceil_div(check_steps(vectors, "vectors"), self.threads * self.vectors)


def instance(file: str, name: str, *parameters: torch.dtype | int | bool) -> jit.Kernel:
    """The kernel name<parameters...> from kernels/transformer/."""
    spelled = [
        CUDA_TYPES[each] if isinstance(each, torch.dtype) else str(each).lower()
        for each in parameters
    ]
    return jit.course_kernel(f"transformer/{file}", f"{name}<{', '.join(spelled)}>")


def bind(launch: jit.Launch, *last: Any) -> Run:
    """The launch, with its last arguments filled in."""
    run = launch.unchecked
    return lambda *first: run(*first, *last)
