from typing import Any

import torch
from torch import Tensor

from warpwise.course.checker.follow_ups import beyond_a_fixed_grid
from warpwise.course.spec import Budget, KernelSpec, Output, Tolerance


def arguments(planes: int, size: int, mean: float = 0.0, eps: float = 0.01) -> dict[str, Any]:
    """Noise on a slope, so that no chunk has the moments of its whole plane."""
    x = mean + torch.randn(planes, size) + torch.linspace(-1, 2, size) + torch.rand(planes, 1)
    return {"x": x, "y": Output((planes, size)), "eps": eps}


def reference(x: Tensor, eps: float) -> dict[str, Tensor]:
    return {"y": torch.nn.functional.layer_norm(x, x.shape[1:], eps=eps)}  # each row on its own


def tolerance(x: Tensor, eps: float) -> Tolerance:
    variance, mean = torch.var_mean(x.double(), dim=1, correction=0)
    return Tolerance(
        terms=x.shape[1], condition=float((mean.abs() / (variance + eps).sqrt()).max())
    )


ONE_LARGE_PLANE = {"planes": 1, "size": 131_072}

spec = KernelSpec(
    title="Share a large plane among many blocks",
    arguments=arguments,
    reference=reference,
    small=[
        {"planes": 9, "size": 7},
        {"planes": 1, "size": 1500, "mean": 3000.0},
        {"planes": 2, "size": 8193, "mean": -5.0, "eps": 0.5},
        {"planes": 1, "size": 33_001},
    ],
    # A thread may take a few dozen values.
    follow_up=beyond_a_fixed_grid(lambda size: [{"planes": 1, "size": min(32 * size, 2**20)}]),
    large=[{"planes": 2, "size": 5_000_011}, {"planes": 3, "size": 2048 * 2048}],
    tolerance=tolerance,
    budgets=[
        Budget(
            "steps_per_thread",
            2000,
            ONE_LARGE_PLANE,
            "no thread has more than a few dozen values to read, or partials to merge",
        ),
        Budget(
            "load_sectors",
            120_000,
            ONE_LARGE_PLANE,
            "neighbouring threads read neighbouring values, and large chunks keep the partials few",
        ),
    ],
    hints=[
        "Start with launch: a chunk of 4096 values and 256 threads work well. Round the number of "
        "parts up, and allocate torch.empty(planes, parts, 3, device=x.device).",
        "In both kernels a block's values run from blockIdx.x * chunk up to the smaller of that "
        "plus chunk, and size. gridDim.x is the number of parts, so the block's partial is "
        "partials[blockIdx.y * gridDim.x + blockIdx.x].",
        "measure: add_value in a loop, then block_merge, and thread 0 writes the partial. "
        "normalize: thread t merges its plane's partials t, t + blockDim.x, and so on; block_merge "
        "then gives every thread the plane's moments, and a loop writes the block's chunk of y.",
    ],
)
