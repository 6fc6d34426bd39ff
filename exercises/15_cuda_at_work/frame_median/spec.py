from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output

BUDGET_CASE = {"count": 15, "n": 256}


def arguments(count: int, n: int, scale: float = 1) -> dict[str, Any]:
    frames = torch.randn(count, n).clamp(-3, 3)
    frames[:, 1::3] = frames[:, 1::3].round()  # ties
    frames[:, 0], frames[:, 1] = 3 + torch.rand(count), -3 - torch.rand(count)  # of one sign
    # A sorting network that sorts every pattern of two values sorts anything.
    patterns = torch.arange(min(2**count, n - 2))
    if len(patterns) == 2**count:
        frames[:, -len(patterns) :] = (patterns >> torch.arange(count)[:, None] & 1) - 0.5
    return {"frames": scale * frames, "median": Output((n,)), "count": count, "n": n}


def launch(kernel: Any, frames: Tensor, median: Tensor, count: int, n: int) -> None:
    kernel[(n + 255) // 256, 256](frames, median, count, n)


spec = KernelSpec(
    title="Bring a sort back into registers",
    kernel="frame_median",
    launch=launch,
    arguments=arguments,
    reference=lambda frames: {"median": frames.median(dim=0).values},
    small=[
        {"count": 1, "n": 2},
        {"count": 3, "n": 61, "scale": 8e37},  # beyond the numbers that an answer might pad with
        *({"count": count, "n": 2**count + 61} for count in (3, 5, 7, 9, 11, 13, 15)),
    ],
    large=[{"count": 15, "n": 2**21}],
    budgets=[
        Budget("local_requests", 0, BUDGET_CASE, "the sort's indices are all constants"),
        Budget("load_sectors", 600, BUDGET_CASE, "each value is read from global memory once"),
    ],
    hints=[
        "An array stays in registers only if every index is a constant once the loops are "
        "unrolled. Which indices here depend on the data, and which on `count`?",
        "fminf and fmaxf put two values in order with no branch. And if there were always MOST "
        "values, every loop would have a fixed length: what could stand in for the missing ones?",
        "Loop over all MOST frames, taking +INFINITY and -INFINITY in turn for those that are "
        "missing. Carry each value past every earlier place, leaving the smaller of the two there. "
        "Put #pragma unroll on both loops, and store sorted[MOST / 2].",
    ],
)
