"""The ways to cut a thin layer into the tiles of kernels/conv/thin/tile.cuh."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.conv.layer import Layer, Pair

PIECE_BYTES = 8

_CHANNELS, _MOST_CHANNEL_TILES = (8, 16, 32, 48, 64), 4
_WARPS, _WARP_PIXELS, _COLUMNS = (4, 8), (8, 16, 32, 64, 128), (16, 32, 64)
_MOST_FRAGMENTS = 160  # of weights, in a block
_MOST_REGISTERS, _OTHER_REGISTERS = 240, 36
_FEWEST_WARPS, _MOST_WARPS = 8, 32  # on an SM
_MOST_MERGED = 16  # partials, by each thread of the second pass


@dataclass(frozen=True)
class ThinTiling:
    channels: int
    rows: int
    columns: int
    warps: int
    min_blocks: int  # per SM: the compiler must leave registers for so many
    recomputes: bool  # in the second pass, so that the first need not store

    def __str__(self) -> str:
        tile = f"{self.channels}x{self.rows}x{self.columns}"
        second = "computed again" if self.recomputes else "stored"
        return f"thin {tile}, {self.min_blocks} blocks of {self.warps} warps, {second}"

    @property
    def threads(self) -> int:
        return 32 * self.warps

    @property
    def warp_pixels(self) -> int:
        return self.rows * self.columns // self.warps

    def patch_pixels(self, layer: Layer) -> int:
        tile = self.rows, self.columns
        along = zip(tile, layer.stride, layer.filter_size, layer.dilation, strict=True)
        return math.prod((n - 1) * step + (taps - 1) * gap + 1 for n, step, taps, gap in along)

    def thread_units(self, layer: Layer) -> int:
        """Of a patch, which wait in a thread's registers."""
        units = self.patch_pixels(layer) * pixel_pieces(layer) // unit_pieces(layer)
        return ceil_div(units, self.threads)

    def all_shared_bytes(self, layer: Layer) -> int:
        """With the moments that each warp leaves for each channel."""
        return self.shared_bytes(layer) + 12 * self.warps * self.channels

    def shared_bytes(self, layer: Layer) -> int:
        """Dynamic shared memory: the weights, the offsets of k, and a patch."""
        weights = round_up(self.channels, 16) * (32 * steps(layer) + 16) + 16 * steps(layer)
        return weights + round_up(self.patch_pixels(layer) * pitch(layer) * PIECE_BYTES, 16)

    def tiles(self, layer: Layer) -> Pair:
        """Down a plane, and across it."""
        return ceil_div(layer.out_size[0], self.rows), ceil_div(layer.out_size[1], self.columns)

    def shares(self, layer: Layer) -> int:
        """The sets of planes that blocks keep to."""
        return layer.images * ceil_div(layer.out_channels, self.channels)

    def parts(self, layer: Layer, gpu: Gpu) -> int:
        """Blocks to a plane: as many as fit in one wave, or fewer if the busiest has no more."""
        tiles, resident = math.prod(self.tiles(layer)), gpu.multiprocessors * self.min_blocks
        return ceil_div(tiles, ceil_div(tiles, max(resident // self.shares(layer), 1)))

    def merges_apart(self, parts: int) -> bool:
        """Whether merge.cu comes between the passes."""
        return not self.recomputes or parts * self.channels > _MOST_MERGED * self.threads

    def run(self, layer: Layer) -> int:
        """How many outputs a thread stores at once."""
        if layer.channels_last:
            return math.gcd(layer.out_channels, self.channels // 8, layer.chunk_values)
        return math.gcd(layer.out_size[1], 2)


def pixel_pieces(layer: Layer) -> int:
    return ceil_div(layer.in_channels * layer.dtype.itemsize, PIECE_BYTES)


def steps(layer: Layer) -> int:
    return ceil_div(layer.taps * pixel_pieces(layer), 4)


def pitch(layer: Layer) -> int:
    """Half a warp reads four pieces each of four pixels, which should be in different banks."""
    pieces, stride = pixel_pieces(layer), layer.stride[1]
    padded = (each for each in range(pieces, pieces + 8) if each * stride % 8 == 4)
    return pieces if pieces < 3 else next(padded, pieces)


def unit_pieces(layer: Layer) -> int:
    """Those that a thread loads and stages together."""
    return math.gcd(pixel_pieces(layer), pitch(layer), 2)


def unit_values(layer: Layer) -> int:
    return min(unit_pieces(layer) * PIECE_BYTES // layer.dtype.itemsize, layer.in_channels)


def tilings(
    layer: Layer, gpu: Gpu, reads_vectors: bool, may_recompute: bool
) -> Iterator[ThinTiling]:
    """All that fit in registers and shared memory. There are none for a layer that is not thin."""
    unit_registers = 2 + (2 * unit_pieces(layer) if reads_vectors else unit_values(layer))
    for channels, warps, warp_pixels in itertools.product(_widths(layer), _WARPS, _WARP_PIXELS):
        pixels = warps * warp_pixels
        for columns in (pixels,) if layer.out_size[0] == 1 else _COLUMNS:
            if columns > pixels:
                break
            tiling = ThinTiling(channels, pixels // columns, columns, warps, 1, False)
            # The next patch, the accumulators, and three numbers for each of a thread's channels.
            registers = _OTHER_REGISTERS + tiling.thread_units(layer) * unit_registers
            registers += round_up(channels, 16) * warp_pixels // 32 + 3 * channels // 8
            blocks = gpu.resident_blocks(tiling.threads, registers, tiling.all_shared_bytes(layer))
            if registers <= _MOST_REGISTERS and blocks * warps >= _FEWEST_WARPS:
                tiling = replace(tiling, min_blocks=min(blocks, _MOST_WARPS // warps))
                yield tiling
                if may_recompute:
                    yield replace(tiling, recomputes=True)


def _widths(layer: Layer) -> list[int]:
    """The channels of a tile: for as few tiles across the channels as can be, or one more."""
    fitting = [each for each in _CHANNELS if each * steps(layer) <= 16 * _MOST_FRAGMENTS]
    fewest = ceil_div(layer.out_channels, max(fitting, default=0) or 1)
    counts = [count for count in (fewest, fewest + 1) if fitting and count <= _MOST_CHANNEL_TILES]
    return sorted({min(n for n in fitting if n * count >= layer.out_channels) for count in counts})
