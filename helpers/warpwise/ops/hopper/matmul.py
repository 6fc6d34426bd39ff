"""When and how to launch kernels/hopper/matmul.cu."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit.gpus import KIB, Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.jit.tensor_maps import BOX_COLUMNS, Boxes
from warpwise.ops.common.arguments import CUDA_TYPES
from warpwise.ops.hopper import switch

THREADS = 384
TILE_M, TILE_K = 128, 64
_EPILOGUE_ROWS = 16


@dataclass(frozen=True)
class Tiling:
    n: int
    stages: int
    cluster: int
    speed: float  # on a large problem, on the scale of the portable tilings

    @property
    def shared_bytes(self) -> int:
        """Stages, epilogues of one or two panels, and a last KiB for the barriers."""
        epilogues = TILE_M * min(self.n, 2 * BOX_COLUMNS)
        return 2 * (self.stages * TILE_K * (TILE_M + self.n) + epilogues) + KIB

    def blocks(self, matrices: int, m: int, n: int) -> int:
        """With one tile for each, counting those that only fill up a cluster."""
        return matrices * ceil_div(m, self.cluster * TILE_M) * self.cluster * ceil_div(n, self.n)

    def time(self, gpu: Gpu, matrices: int, m: int, n: int) -> float:
        """That of the busiest SM."""
        most_tiles = ceil_div(self.blocks(matrices, m, n), gpu.multiprocessors)
        return most_tiles * TILE_M * self.n / self.speed


TILINGS = (
    Tiling(256, stages=4, cluster=2, speed=1.55),
    Tiling(256, stages=4, cluster=1, speed=1.51),  # where filling up the clusters would add a wave
    Tiling(128, stages=6, cluster=1, speed=1.3),
    Tiling(64, stages=8, cluster=1, speed=0.85),
)


def choose_tiling(gpu: Gpu, matrices: int, m: int, n: int) -> Tiling:
    return min(TILINGS, key=lambda tiling: tiling.time(gpu, matrices, m, n))


class Operand(NamedTuple):
    strides: Sequence[int]  # of the batch's two dimensions, and of a row as stored
    transposed: bool

    def boxes(self, counts: Sequence[int], rows: int, columns: int) -> Boxes:
        """A batch dimension that is broadcast gets size 1, and the kernel then stays at index 0."""
        outer, inner = (n if step else 1 for n, step in zip(counts, self.strides, strict=False))
        stored = (columns, rows) if self.transposed else (rows, columns)
        return Boxes((outer, inner, *stored), tuple(self.strides), BOX_COLUMNS)


class _Problem(ctypes.Structure):
    """`struct Problem` in kernels/hopper/matmul.cu."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("matrices", "inner_count", "m", "n", "k")),
        *((name, ctypes.c_int) for name in ("a_outer", "a_inner", "b_outer", "b_inner")),
    )


class Plan:
    def __init__(
        self, gpu: Gpu, dtype: torch.dtype, sizes: Sequence[int], a: Operand, b: Operand
    ) -> None:
        outer, inner, m, n, k = sizes
        self.a, self.b = a.boxes((outer, inner), m, k), b.boxes((outer, inner), k, n)
        self.c = Boxes((outer, inner, m, n), (inner * m * n, m * n, n), _EPILOGUE_ROWS)
        self.ragged = n % 8 != 0  # TMA writes in pieces of 16 bytes
        batched = (size > 1 for boxes in (self.a, self.b) for size in boxes.shape[:2])
        self.problem = bytes(_Problem(outer * inner, inner, m, n, k, *batched))

        tiling = choose_tiling(gpu, outer * inner, m, n)
        # The portable kernel starts sooner, and has smaller tiles for a thin or small result.
        results = outer * inner * m * n
        self.faster = m >= TILE_M and n >= 64 and results >= 2**19 and results * k >= 2**28
        resident = gpu.multiprocessors // tiling.cluster * tiling.cluster
        blocks = min(tiling.blocks(outer * inner, m, n), resident)
        kernel = kernel_for(tiling, dtype, a.transposed, b.transposed, self.ragged)
        self.launch = kernel[blocks, THREADS, tiling.shared_bytes]

    def run(self, a: Tensor, b: Tensor, c: Tensor) -> None:
        result = c if self.ragged else self.c.of_output(c)
        self.launch.unchecked(self.a.of(a), self.b.of(b), result, self.problem)


def plan_for(
    gpu: Gpu, dtype: torch.dtype, sizes: Sequence[int], a: Operand, b: Operand
) -> Plan | None:
    """None if the kernel cannot run. `sizes` are the batch's two counts, then m, n and k."""
    if not switch.has_kernels(gpu, dtype):
        return None
    plan = Plan(gpu, dtype, sizes, a, b)
    return plan if plan.a.can_be_mapped and plan.b.can_be_mapped else None


def kernel_for(
    tiling: Tiling,
    dtype: torch.dtype,
    a_transposed: bool = False,
    b_transposed: bool = False,
    ragged: bool = False,
) -> jit.Kernel:
    return jit.course_kernel(
        "hopper/matmul.cu",
        "multiply_on_hopper",
        ELEMENT=CUDA_TYPES[dtype],
        A_TRANSPOSED=int(a_transposed),
        B_TRANSPOSED=int(b_transposed),
        RAGGED=int(ragged),
        TILE_N=tiling.n,
        STAGES=tiling.stages,
        CLUSTER=tiling.cluster,
    )
