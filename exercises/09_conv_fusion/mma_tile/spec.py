from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(pixels: int, filters: int, depth: int) -> dict[str, Any]:
    return {
        "patches": torch.randn(pixels, depth).half(),
        "weights": torch.randn(filters, depth).half(),
        "y": Output((pixels, filters)),
        "filters": filters,
        "depth": depth,
    }


def reference(patches: Tensor, weights: Tensor) -> dict[str, Tensor]:
    return {"y": patches @ weights.T}


def launch(
    kernel: Any, patches: Tensor, weights: Tensor, y: Tensor, filters: int, depth: int
) -> None:
    kernel[(len(patches) // 16, filters // 8), 32](patches, weights, y, filters, depth)


spec = KernelSpec(
    title="Feed a tensor core",
    kernel="mma_tile",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"pixels": 16, "filters": 8, "depth": 8},
        {"pixels": 16, "filters": 8, "depth": 24},
        {"pixels": 32, "filters": 24, "depth": 40},
    ],
    large=[{"pixels": 16384, "filters": 64, "depth": 576}],
    # A tensor core truncates its running sum where ordinary arithmetic rounds it.
    tolerance=lambda depth: Tolerance(terms=depth, condition=4),
    flops=lambda patches, filters: 2 * patches.numel() * filters,
    budgets=[
        Budget(
            "steps_per_thread",
            1000,
            {"pixels": 16, "filters": 8, "depth": 256},
            "one mma instruction does the work of 32 multiply-adds in each thread",
        )
    ],
    hints=[
        "Read the picture for one lane, say lane 5 (g = 1, t = 1). Which rows and columns of A, B "
        "and C are its own? Then add first_pixel, first_filter and k.",
        "B[k][n] is weights[first_filter + n][k], so b0 is two neighbours in row first_filter + g.",
        "a0 = pair(&patches[(first_pixel + g) * depth + k + 2 * t]), and a1 is 8 rows further on. "
        "c[0] goes to y[(first_pixel + g) * filters + first_filter + 2 * t], c[1] beside it, and "
        "c[2] and c[3] 8 rows further on.",
    ],
)
