"""Which matmul kernel runs, and with what tiles: rules from the problem and the GPU's limits."""

from dataclasses import dataclass, replace

import torch

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div


@dataclass(frozen=True)
class Tiling:
    """How one block of a kernel in kernels/matmul/ divides its work."""

    tensor_cores: bool
    m: int
    n: int
    k: int
    warp_m: int
    warp_n: int
    stages: int
    min_blocks: int  # that should fit on an SM, so that one computes while another waits
    speed: float = 1.0  # on a large problem, relative to the best tiling

    @property
    def threads(self) -> int:
        return 32 * (self.m // self.warp_m) * (self.n // self.warp_n)

    @property
    def shared_bytes(self) -> int:
        if self.tensor_cores:  # C's tile takes the stages' place at the end
            return 2 * max(self.stages * self.k * (self.m + self.n), self.m * self.n)
        return 4 * self.stages * self.k * (self.m + self.n + 8)

    def tiles(self, m: int, n: int) -> int:
        return ceil_div(m, self.m) * ceil_div(n, self.n)


# The speeds were measured on an H100. Several shapes of much the same speed let a problem of any
# size find one whose tiles share out evenly.
TENSOR_CORE_TILINGS = (
    Tiling(True, 256, 128, 64, warp_m=64, warp_n=64, stages=4, min_blocks=1, speed=1.0),
    Tiling(True, 128, 256, 64, warp_m=64, warp_n=64, stages=4, min_blocks=1, speed=0.98),
    Tiling(True, 192, 160, 64, warp_m=48, warp_n=80, stages=4, min_blocks=1, speed=0.97),
    Tiling(True, 160, 192, 64, warp_m=80, warp_n=48, stages=4, min_blocks=1, speed=0.97),
    Tiling(True, 192, 128, 64, warp_m=48, warp_n=64, stages=4, min_blocks=1, speed=0.96),
    Tiling(True, 128, 192, 64, warp_m=64, warp_n=48, stages=4, min_blocks=1, speed=0.94),
    Tiling(True, 224, 128, 64, warp_m=112, warp_n=32, stages=4, min_blocks=1, speed=0.95),
    Tiling(True, 160, 128, 64, warp_m=80, warp_n=32, stages=4, min_blocks=1, speed=0.91),
    Tiling(True, 128, 128, 64, warp_m=64, warp_n=64, stages=3, min_blocks=2, speed=0.95),
    Tiling(True, 64, 64, 64, warp_m=32, warp_n=32, stages=3, min_blocks=4, speed=0.63),
    Tiling(True, 32, 32, 64, warp_m=16, warp_n=16, stages=3, min_blocks=4, speed=0.3),
)
REGISTER_TILINGS = (
    Tiling(False, 128, 128, 8, warp_m=64, warp_n=64, stages=2, min_blocks=2, speed=1.0),
    Tiling(False, 64, 64, 8, warp_m=32, warp_n=64, stages=2, min_blocks=6, speed=0.9),
    Tiling(False, 32, 32, 16, warp_m=16, warp_n=32, stages=2, min_blocks=4, speed=0.7),
)


def choose_tiling(gpu: Gpu, dtype: torch.dtype, matrices: int, m: int, n: int) -> Tiling:
    """The tiling with which the busiest SM should finish soonest.

    Large tiles reuse their operands most. Small ones overhang the edges less, and share out more
    evenly: 140 tiles on 132 SMs take as long as 264.
    """

    def time(tiling: Tiling) -> float:
        most_tiles = ceil_div(matrices * tiling.tiles(m, n), gpu.multiprocessors)
        if most_tiles > tiling.min_blocks > 1:  # measured: a last block alone takes as long as two
            most_tiles += most_tiles % 2
        return most_tiles * tiling.m * tiling.n / tiling.speed

    return min(tilings_for(gpu, dtype), key=time)


def tilings_for(gpu: Gpu, dtype: torch.dtype) -> list[Tiling]:
    if dtype == torch.float32 or (dtype == torch.bfloat16 and gpu.capability < 80):
        return list(REGISTER_TILINGS)
    fitted = (_fitted(tiling, gpu) for tiling in TENSOR_CORE_TILINGS)
    return [tiling for tiling in fitted if tiling is not None]


def _fitted(tiling: Tiling, gpu: Gpu) -> Tiling | None:
    """With fewer stages or shorter steps if shared memory is short; None if nothing helps."""
    choices = [(64, tiling.stages), (64, 3), (32, 4), (32, 3), (64, 2)]
    if gpu.capability < 80:  # with no cp.async, a step's loads wait in registers, until it ends
        choices = [(32, 2)]
    for k, stages in choices:
        candidate = replace(tiling, k=k, stages=stages)
        pass_values = 8 * tiling.threads  # in one pass of reader.cuh
        even = (k * tiling.m) % pass_values == 0 and (k * tiling.n) % pass_values == 0
        fitting = gpu.resident_blocks(tiling.threads, 1, candidate.shared_bytes)
        if even and fitting >= tiling.min_blocks:
            return candidate
    return None
