"""Which matmul kernel runs, and with what tiles: rules from the problem and the GPU's limits."""

from dataclasses import dataclass, replace

import torch

from warpwise.emulator.gpu import Gpu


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
    min_blocks: int  # that should fit on a multiprocessor, so that one computes while another waits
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
        return -(-m // self.m) * -(-n // self.n)


TENSOR_CORE_TILINGS = (
    Tiling(True, 128, 128, 64, warp_m=64, warp_n=64, stages=3, min_blocks=2, speed=1.0),
    Tiling(True, 64, 64, 64, warp_m=32, warp_n=32, stages=3, min_blocks=4, speed=0.6),
    Tiling(True, 32, 32, 64, warp_m=16, warp_n=16, stages=3, min_blocks=4, speed=0.3),
)
REGISTER_TILINGS = (
    Tiling(False, 128, 128, 8, warp_m=64, warp_n=64, stages=2, min_blocks=2, speed=1.0),
    Tiling(False, 64, 64, 16, warp_m=32, warp_n=32, stages=2, min_blocks=4, speed=0.8),
    Tiling(False, 32, 32, 16, warp_m=16, warp_n=32, stages=2, min_blocks=4, speed=0.5),
)


def choose_tiling(gpu: Gpu, dtype: torch.dtype, matrices: int, m: int, n: int) -> Tiling:
    """The tiling with which the busiest multiprocessor should finish soonest.

    Large tiles reuse their operands most. Small ones overhang the edges less, and share out more
    evenly: 140 tiles on 132 multiprocessors take as long as 264.
    """

    def time(tiling: Tiling) -> float:
        most_tiles = -(-matrices * tiling.tiles(m, n) // gpu.multiprocessors)
        return most_tiles * tiling.m * tiling.n / tiling.speed

    return min(tilings_for(gpu, dtype), key=time)


def tilings_for(gpu: Gpu, dtype: torch.dtype) -> list[Tiling]:
    if dtype == torch.float32 or (dtype == torch.bfloat16 and gpu.capability < 80):
        return list(REGISTER_TILINGS)
    return [_fitted(tiling, gpu) for tiling in TENSOR_CORE_TILINGS]


def _fitted(tiling: Tiling, gpu: Gpu) -> Tiling:
    if gpu.capability < 80:  # without cp.async, a thread waits for its loads in the same step
        tiling = replace(tiling, stages=2)
    if gpu.resident_blocks(tiling.threads, 1, tiling.shared_bytes) < tiling.min_blocks:
        tiling = replace(tiling, k=32)
    return tiling
