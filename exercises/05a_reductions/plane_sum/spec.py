from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(planes: int, size: int, mean: float = 0.5) -> dict[str, Any]:
    return {"x": torch.randn(planes, size) + mean, "sums": Output((planes,)), "size": size}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"sums": x.sum(dim=1)}


def launch(kernel: Any, x: Tensor, sums: Tensor, size: int) -> None:
    kernel[x.shape[0], 256](x, sums, size)


spec = KernelSpec(
    title="Add up a plane with a whole block",
    kernel="plane_sum",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"planes": 7, "size": 5},
        {"planes": 2, "size": 1},
        {"planes": 3, "size": 255, "mean": -3},
        {"planes": 2, "size": 256},
        {"planes": 3, "size": 1025},
    ],
    large=[{"planes": 70_000, "size": 49}, {"planes": 2048, "size": 16_384}],
    tolerance=lambda size: Tolerance(terms=size),
    budgets=[
        Budget(
            "load_sectors",
            1100,
            {"planes": 2, "size": 4096},
            "when neighbouring threads read neighbouring values, each sector is fetched once",
        ),
        Budget(
            "steps_per_thread",
            300,
            {"planes": 2, "size": 256},
            "a tree adds 256 slots in 8 rounds, where one thread alone makes 255 additions",
        ),
    ],
    hints=[
        "Thread t adds plane[t], plane[t + 256], and so on. Even a thread that finds nothing to "
        "add must write its slot.",
        "In the first round, threads 0 to 127 each add slot t + 128 to slot t. In the next, 64 "
        "threads do the same at half the distance. Each round reads what the last one wrote.",
        "After filling partial, call __syncthreads(). Then loop half over 128, 64, ..., 1: "
        "`if (t < half) partial[t] += partial[t + half];` and a barrier outside the `if`.",
    ],
)
