"""Chooses the tile that each block computes, from the layer's size and the GPU's limits."""

import math
from dataclasses import dataclass, replace

import torch

from warpwise.emulator.gpu import Gpu
from warpwise.ops.conv.layer import Layer

ROW_CHUNKS = 8  # a stage holds this many 16-byte chunks of each pixel's patch and each filter


@dataclass(frozen=True)
class Tiling:
    pixels: int
    channels: int
    warp_pixels: int
    warp_channels: int
    stages: int
    min_blocks: int  # per multiprocessor: the compiler must leave registers for so many

    @property
    def threads(self) -> int:
        return 32 * (self.pixels // self.warp_pixels) * (self.channels // self.warp_channels)

    @property
    def stage_bytes(self) -> int:
        return (self.pixels + self.channels) * ROW_CHUNKS * 16

    @property
    def shared_bytes(self) -> int:
        """Dynamic shared memory: the pipeline's stages."""
        return self.stages * self.stage_bytes

    @property
    def static_shared_bytes(self) -> int:
        """Two floats a channel from each row of warps, and three to normalise it with."""
        return 4 * self.channels * (2 * self.pixels // self.warp_pixels + 3)

    def tiles_in_group(self, layer: Layer) -> tuple[int, int]:
        return -(-layer.out_pixels // self.pixels), -(-layer.out_channels // self.channels)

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

    def for_second_pass(self) -> "Tiling":
        """The same tile among more warps: that pass only moves bytes, so has nothing to reuse."""
        pixels, channels = min(self.warp_pixels, 32), min(self.warp_channels, 32)
        return replace(self, warp_pixels=pixels, warp_channels=channels)

    def has_few_tiles(self, layer: Layer) -> bool:
        """Whether each block can merge its planes' tiles sooner than wait for another barrier."""
        pixel_tiles, _ = self.tiles_in_group(layer)
        return pixel_tiles * self.channels <= 16 * self.threads


_TILINGS = (
    Tiling(128, 128, 64, 64, 3, 2),
    Tiling(128, 64, 64, 32, 3, 3),
    Tiling(64, 64, 32, 16, 4, 2),
    Tiling(64, 32, 16, 16, 4, 2),
    Tiling(32, 32, 16, 16, 5, 4),
)


def uses_tensor_cores(dtype: torch.dtype, gpu: Gpu, tf32_allowed: bool) -> bool:
    if dtype == torch.float16:
        return True
    return gpu.capability >= 80 and (dtype == torch.bfloat16 or tf32_allowed)


def choose(layer: Layer, gpu: Gpu, tensor_cores: bool) -> Tiling:
    def cost(tiling: Tiling) -> float:
        rounds = -(-tiling.blocks(layer) // gpu.multiprocessors)
        return rounds * (tiling.pixels * tiling.channels / 64 + tiling.pixels + tiling.channels)

    options = [each for each in _TILINGS if tensor_cores or each.warp_pixels <= 32]
    best = min(options, key=cost)
    if gpu.capability < 80:
        return replace(best, stages=1, min_blocks=1)
    room = (gpu.shared_bytes_per_block - best.static_shared_bytes) // best.stage_bytes
    return replace(best, stages=min(best.stages, room))
