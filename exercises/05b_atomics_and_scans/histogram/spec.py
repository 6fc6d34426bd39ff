from typing import Any

import torch
from torch import Tensor

from warpwise.course.spec import Budget, KernelSpec, Output


def arguments(size: int, blocks: int, threads: int) -> dict[str, Any]:
    """Half of the pixels take any value, and half share a few, as those of a clear sky do."""
    anything, sky = torch.randint(256, (size,)), torch.randint(250, 256, (size,))
    pixels = torch.where(torch.rand(size) < 0.5, anything, sky).to(torch.uint8)
    pixels[:256] = torch.randperm(256)[:size]  # no bin is left empty
    counts = Output((256,), torch.int32, start=0)
    return {"pixels": pixels, "counts": counts, "size": size, "blocks": blocks, "threads": threads}


def reference(pixels: Tensor) -> dict[str, Tensor]:
    # Not bincount, which waits for the GPU and so cannot be timed fairly.
    return {"counts": torch.histc(pixels.float(), bins=256, min=0, max=256).int()}


def launch(
    kernel: Any, pixels: Tensor, counts: Tensor, size: int, blocks: int, threads: int
) -> None:
    kernel[blocks, threads](pixels, counts, size)


BUDGET_CASE = {"size": 8192, "blocks": 3, "threads": 512}

spec = KernelSpec(
    title="A histogram with private counts",
    kernel="histogram",
    launch=launch,
    arguments=arguments,
    reference=reference,
    small=[
        {"size": 20, "blocks": 3, "threads": 256},
        {"size": 901, "blocks": 2, "threads": 160},
        {"size": 2500, "blocks": 7, "threads": 64},
        {"size": 5003, "blocks": 1, "threads": 512},
    ],
    large=[{"size": 2**25, "blocks": 1024, "threads": 512}],
    budgets=[
        Budget(
            "global_atomics",
            3 * 256,
            BUDGET_CASE,
            "each of the 3 blocks counts in shared memory, and then adds each bin once",
        ),
        Budget(
            "load_sectors",
            300,
            BUDGET_CASE,
            "in a grid-stride loop, each warp reads the 32 pixels of one whole sector",
        ),
    ],
    hints=[
        "There are three phases: clear block_counts, count into it, and add it to counts.",
        "Counting needs atomicAdd even in shared memory. Each phase must be over, for the whole "
        "block, before the next begins.",
        "Clear and flush with `for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x)`. Count "
        "with a grid-stride loop and atomicAdd(&block_counts[pixels[i]], 1). Put a barrier between "
        "each phase and the next.",
    ],
)
