"""Chooses the tile that each block computes, from the layer's size and the GPU's limits."""

import math
from dataclasses import dataclass, replace

import torch

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.conv.layer import Layer

ROW_CHUNKS = 8  # a stage holds this many 16-byte chunks of each pixel's patch and each filter


@dataclass(frozen=True)
class Tiling:
    pixels: int
    channels: int
    warp_pixels: int
    warp_channels: int
    stages: int
    min_blocks: int  # per SM: the compiler must leave registers for so many
    pointwise: bool = False  # the main loop is that of kernels/conv/pointwise.cuh
    tensor_cores: bool = True

    def __str__(self) -> str:
        return f"{self.pixels}x{self.channels} in warps of {self.warp_pixels}x{self.warp_channels}"

    @property
    def threads(self) -> int:
        return 32 * (self.pixels // self.warp_pixels) * (self.channels // self.warp_channels)

    @property
    def stage_bytes(self) -> int:
        if self.pointwise:  # a PlaneStage
            return 4 * 32 * (self.pixels + 8) + 16 * self.channels * (ROW_CHUNKS + 1)
        rows_at_once = self.threads // ROW_CHUNKS
        return (self.pixels + round_up(self.channels, rows_at_once)) * ROW_CHUNKS * 16

    @property
    def subwarp(self) -> int:
        """The lanes that merge one channel's statistics: SUBWARP in kernels/conv/statistics.cuh."""
        return max(size for size in (1, 2, 4, 8) if size * self.channels <= self.threads)

    @property
    def shared_bytes(self) -> int:
        """Dynamic shared memory: the pipeline's stages."""
        return self.stages * self.stage_bytes

    @property
    def static_shared_bytes(self) -> int:
        """Two floats a channel from each row of warps, and three for each subwarp."""
        warp_rows, subwarps = self.pixels // self.warp_pixels, self.threads // self.subwarp
        return 8 * self.channels * warp_rows + 12 * subwarps

    def tiles_in_group(self, layer: Layer) -> tuple[int, int]:
        return ceil_div(layer.out_pixels, self.pixels), ceil_div(layer.out_channels, self.channels)

    def blocks(self, layer: Layer) -> int:
        pixel_tiles, channel_tiles = self.tiles_in_group(layer)
        return layer.images * layer.groups * pixel_tiles * channel_tiles

    def longest_run(self, layer: Layer) -> int:
        """How many outputs a thread can store at once, with none of its runs crossing an edge."""
        if layer.channels_last:
            length, held = layer.out_channels, self.warp_channels // 4
        else:
            length, held = layer.out_pixels, self.warp_pixels // 8
        return math.gcd(length, held, layer.chunk_values)

    def has_few_tiles(self, layer: Layer) -> bool:
        """Whether each block can merge its planes' tiles sooner than wait for another barrier."""
        pixel_tiles, _ = self.tiles_in_group(layer)
        return pixel_tiles <= 16 * self.subwarp


# Of two that cost the same, the earlier is chosen.
_TILINGS = (
    Tiling(128, 128, 64, 64, stages=3, min_blocks=2),
    Tiling(512, 64, 64, 64, stages=3, min_blocks=1),
    Tiling(128, 128, 64, 32, stages=4, min_blocks=1),
    Tiling(128, 64, 64, 32, stages=3, min_blocks=3),
    Tiling(128, 64, 32, 32, stages=4, min_blocks=2),
    Tiling(128, 32, 32, 32, stages=3, min_blocks=3),
    Tiling(64, 64, 32, 16, stages=4, min_blocks=2),
    Tiling(64, 32, 16, 16, stages=4, min_blocks=2),
    Tiling(32, 32, 16, 16, stages=5, min_blocks=4),
    # For sizes at which the powers of two would leave much of a tile, or of the GPU, idle.
    Tiling(192, 160, 48, 80, stages=4, min_blocks=1),
    Tiling(128, 160, 32, 80, stages=4, min_blocks=1),
    Tiling(96, 128, 48, 32, stages=3, min_blocks=1),
    Tiling(192, 96, 48, 48, stages=4, min_blocks=1),
    Tiling(384, 80, 48, 80, stages=3, min_blocks=1),
    Tiling(192, 64, 48, 32, stages=3, min_blocks=1),
    Tiling(96, 64, 48, 16, stages=4, min_blocks=2),
    Tiling(512, 48, 64, 48, stages=3, min_blocks=1),
    Tiling(384, 48, 48, 48, stages=3, min_blocks=1),
    Tiling(96, 48, 16, 48, stages=4, min_blocks=2),
    Tiling(96, 32, 48, 16, stages=4, min_blocks=3),
)

# The cost model counts in bytes of shared-memory traffic, which is what limits most tilings.
# These rates were fitted to a sweep of the tilings over 76 layers on an H100, and the scale to an
# H200, where they compete with the other ways.
_MULTIPLYING = 4.0  # one output's share of a stage, on tensor cores
_FINISHING = 12  # one output's statistics, norm and store
_SHARED_BYTES = 175000.0  # in a microsecond
_STARTING, _SECOND_PASS = 4.88, 1.47  # microseconds
_STREAMING, _REWRITING = 3.69e-07, 4.5e-07  # for a byte of x or y; and of y, in a second pass
_FEW_WARPS = 1.35  # with under 8 warps, an SM has nothing to do while they wait
_ALONE = 1.1  # blocks that run one at a time cannot hide each other's start and finish

# Each channel tile reads the input again. Beyond so many, packing it once pays for itself.
_POINTWISE_CHANNEL_TILES = 4


def uses_tensor_cores(dtype: torch.dtype, gpu: Gpu, tf32_allowed: bool) -> bool:
    if dtype == torch.float16:
        return True
    return gpu.capability >= 80 and (dtype == torch.bfloat16 or tf32_allowed)


def candidates(layer: Layer, gpu: Gpu, tensor_cores: bool, pointwise: bool = False) -> list[Tiling]:
    """`pointwise` says that the layer could do without packing."""
    wanted = (
        replace(each, pointwise=each.tiles_in_group(layer)[1] <= _POINTWISE_CHANNEL_TILES)
        if pointwise
        else each
        for each in _TILINGS
    )
    return [fitted for each in wanted if (fitted := _fit(each, gpu, tensor_cores))]


def time(tiling: Tiling, layer: Layer, gpu: Gpu, measures: bool, keeps: bool = False) -> float:
    """In microseconds. Large tiles reuse more of what they load; small ones keep more SMs busy."""
    rounds = ceil_div(tiling.blocks(layer), gpu.multiprocessors)
    outputs, warps = tiling.pixels * tiling.channels, tiling.threads // 32
    read = warps * (tiling.warp_pixels + tiling.warp_channels) * ROW_CHUNKS * 16
    stage: float = tiling.stage_bytes + read
    if warps * min(rounds, tiling.min_blocks) < 8:
        stage *= _FEW_WARPS
    stages = ceil_div(layer.filter_chunks, ROW_CHUNKS)
    block = stages * max(stage, _MULTIPLYING * outputs) + _FINISHING * outputs
    if rounds > 1 and tiling.min_blocks == 1:
        block *= _ALONE
    x_bytes = 16 * layer.images * layer.groups * math.prod(layer.size) * layer.tap_chunks
    total = _STARTING + rounds * block / _SHARED_BYTES + (x_bytes + layer.out_bytes) * _STREAMING
    if measures and (keeps or rounds > tiling.min_blocks):
        total += _SECOND_PASS + layer.out_bytes * _REWRITING
    return total


def _fit(tiling: Tiling, gpu: Gpu, tensor_cores: bool) -> Tiling | None:
    """The tiling within this GPU's registers and shared memory, giving up stages before blocks."""
    # A thread's registers hold its accumulators, operands on their way, and addresses.
    registers = tiling.warp_pixels * tiling.warp_channels // 32
    if tensor_cores:
        registers += 3 * (tiling.warp_pixels + tiling.warp_channels) // 4 + 24
    else:
        registers += 2 * tiling.warp_pixels + 3 * tiling.warp_channels + 32
    if gpu.capability >= 80:
        depths = range(tiling.stages, 1, -1)
    else:
        depths = range(1, 2)
        registers += tiling.stage_bytes // 4 // tiling.threads  # the next stage waits in them
    if registers > 255:
        return None

    for blocks in range(tiling.min_blocks, 0, -1):
        for stages in depths:
            shared_bytes = stages * tiling.stage_bytes + tiling.static_shared_bytes
            if gpu.resident_blocks(tiling.threads, registers, shared_bytes) >= blocks:
                return replace(tiling, stages=stages, min_blocks=blocks, tensor_cores=tensor_cores)
    return None
