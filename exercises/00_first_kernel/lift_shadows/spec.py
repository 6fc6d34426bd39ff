from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output

BUDGET_CASE = {"size": 4096, "blocks": 4, "threads": 64}
COALESCED = "When a warp's threads stay on neighbouring elements, 512 sectors are enough."


def arguments(size: int, blocks: int, threads: int) -> dict[str, Any]:
    return {"x": torch.rand(size), "out": Output((size,)), "blocks": blocks, "threads": threads}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"out": x.sqrt()}


def launch(kernel: Any, x: Tensor, out: Tensor, blocks: int, threads: int) -> None:
    kernel[blocks, threads](x, out)


spec = KernelSpec(
    title="Cover any array with any grid",
    kernel="lift_shadows",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"size": 5, "blocks": 2, "threads": 32},
        {"size": 150, "blocks": 2, "threads": 32},
        {"size": 2001, "blocks": 3, "threads": 96},
    ],
    large=[{"size": 2**24 + 5, "blocks": 2048, "threads": 256}],
    budgets=[
        Budget("load_sectors", 640, BUDGET_CASE, COALESCED),
        Budget("store_sectors", 640, BUDGET_CASE, COALESCED),
        Budget("steps_per_thread", 2000, BUDGET_CASE, "Shared evenly, it is 16 elements a thread."),
    ],
    hints=[
        "Each thread needs a loop. cuda.gridsize(1) is the number of threads in the whole grid.",
        "If each thread takes a run of 16 neighbouring elements, then at any moment the threads "
        "of a warp are 16 elements apart. How else could you deal the elements out?",
        "Deal them like cards: a thread starts at cuda.grid(1) and steps by cuda.gridsize(1) "
        "until it passes x.size. Python's range takes a start, a stop and a step.",
    ],
)
