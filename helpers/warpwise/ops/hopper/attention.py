"""When and how to launch kernels/hopper/attention.cu."""

import ctypes
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit.gpus import KIB, Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.jit.tensor_maps import Boxes
from warpwise.ops.common.arguments import CUDA_TYPES

_WARPGROUP = 128
_CONSUMER_QUERIES = _KEYS = 64
_EPILOGUE_ROWS = 16


@dataclass(frozen=True)
class Tiling:
    dim: int  # TMA pads a shorter head with zeros
    consumers: int
    stages: int
    query_stages: int
    min_blocks: int  # on an SM
    speed: float  # on a large problem, relative to the best tiling of this head size

    @property
    def queries(self) -> int:
        return self.consumers * _CONSUMER_QUERIES

    @property
    def threads(self) -> int:
        return (1 + self.consumers) * _WARPGROUP

    @property
    def shared_bytes(self) -> int:
        """Queries, epilogues, keys and values, and a last KiB for the barriers."""
        rows = (self.query_stages + 1) * self.queries + 2 * self.stages * _KEYS
        return 2 * self.dim * rows + KIB


TILINGS = (
    Tiling(64, consumers=4, stages=8, query_stages=2, min_blocks=1, speed=1.0),
    Tiling(64, consumers=3, stages=8, query_stages=2, min_blocks=1, speed=0.98),
    Tiling(64, consumers=1, stages=4, query_stages=2, min_blocks=2, speed=0.88),
    Tiling(128, consumers=3, stages=4, query_stages=1, min_blocks=1, speed=1.0),
    Tiling(128, consumers=2, stages=4, query_stages=2, min_blocks=1, speed=0.95),
    Tiling(128, consumers=1, stages=2, query_stages=1, min_blocks=2, speed=0.75),
)


def choose_tiling(gpu: Gpu, all_heads: int, length: int, dim: int) -> Tiling:
    """The tiling with which the busiest SM should finish soonest."""

    def time(tiling: Tiling) -> float:
        tiles = all_heads * ceil_div(length, tiling.queries)
        return ceil_div(tiles, gpu.multiprocessors) * tiling.queries / tiling.speed

    padded = min(tiling.dim for tiling in TILINGS if tiling.dim >= dim)
    return min((tiling for tiling in TILINGS if tiling.dim == padded), key=time)


class _TileScheduler(ctypes.Structure):
    """`struct TileScheduler` in kernels/hopper/tile_scheduler.cuh."""

    _fields_ = tuple(
        (name, ctypes.c_uint)
        for name in ("tiles", "tiles_per_head", "all_heads", "heads_per_group")
    )


def _heads_per_group(gpu: Gpu, length: int, dim: int, before: int, after: int) -> int:
    """One head at a time keeps its keys in the L2 cache. Many even out tiles of unequal length."""
    if 4 * (before + after) < length or after == length:
        return 1
    return max(gpu.l2_bytes // (4 * length * dim), 32)


class Plan:
    def __init__(
        self,
        gpu: Gpu,
        dtype: torch.dtype,
        shape: tuple[int, ...],
        key_heads: int,
        strides: tuple[tuple[int, ...], ...],
        window: tuple[int, int],
        masked: bool,
    ) -> None:
        batch, heads, length, dim = shape
        all_heads = batch * heads
        tiling = choose_tiling(gpu, all_heads, length, dim)
        self.q = Boxes(tuple(shape), strides[0], tiling.queries)
        self.k, self.v = (Boxes((batch, key_heads, length, dim), x, _KEYS) for x in strides[1:])
        self.out = Boxes(tuple(shape), (heads * length * dim, length * dim, dim), _EPILOGUE_ROWS)
        self.faster = dim > 32 and length >= 64  # or else most of each tile is padding

        tiles_per_head = ceil_div(length, tiling.queries)
        tiles = all_heads * tiles_per_head
        group = min(_heads_per_group(gpu, length, dim, *window), all_heads)
        self.scheduler = bytes(_TileScheduler(tiles, tiles_per_head, all_heads, group))
        blocks = min(tiles, tiling.min_blocks * gpu.multiprocessors)
        self.launch = kernel_for(tiling, dtype, masked)[blocks, tiling.threads, tiling.shared_bytes]

    def run(
        self, q: Tensor, k: Tensor, v: Tensor, key_mask: Tensor | None, out: Tensor, problem: bytes
    ) -> None:
        maps = self.q.of(q), self.k.of(k), self.v.of(v), self.out.of_output(out)
        self.launch.unchecked(*maps, key_mask, problem, self.scheduler)


@lru_cache(maxsize=1024)
def plan_for(
    gpu: Gpu,
    dtype: torch.dtype,
    shape: tuple[int, ...],
    key_heads: int,
    strides: tuple[tuple[int, ...], ...],
    window: tuple[int, int],
    masked: bool,
) -> Plan | None:
    """None if the kernel cannot run. `window` is how far a query sees before and after itself."""
    if all(shape[3] > tiling.dim for tiling in TILINGS):
        return None
    plan = Plan(gpu, dtype, shape, key_heads, strides, window, masked)
    return plan if all(boxes.can_be_mapped for boxes in (plan.q, plan.k, plan.v)) else None


def kernel_for(tiling: Tiling, dtype: torch.dtype, masked: bool = False) -> jit.Kernel:
    return jit.course_kernel(
        "hopper/attention.cu",
        "attend_on_hopper",
        ELEMENT=CUDA_TYPES[dtype],
        DIM=tiling.dim,
        CONSUMERS=tiling.consumers,
        STAGES=tiling.stages,
        QUERY_STAGES=tiling.query_stages,
        MIN_BLOCKS=tiling.min_blocks,
        KEY_MASK=int(masked),
    )
