"""The ways to cut a layer into the tiles of kernels/conv/hopper/tile.cuh."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from warpwise.jit.gpus import KIB, Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.conv.layer import Layer, Pair
from warpwise.ops.conv.packing import Copies

WARPGROUP_CHANNELS = 64
K_BYTES = 32  # that one wgmma takes
BLOCK_PIXELS = 32  # kernels/conv/hopper/planes.cuh
MOST_STAGES = 16
LONGEST_BOX, LONGEST_STEP = 256, 8  # TMA's limits, in any one dimension

_POSITIONS = range(32, 257, 16)
_MOST_POSITIONS_OF_THREE = 192  # consumers, which have fewer registers each
_PITCHES = 16, 32, 64  # near which a wide plane's strips are tried
_BUSY_STAGE_BYTES = 24 * KIB  # of patches that its products read
_MOST_STAGE_TAPS, _MOST_CHANNELS_KEPT = 9, 512
_MOST_SPLITS, _FEWEST_TO_SPLIT = 8, 12  # the second counts slices, times taps
_MOST_IMAGES = 5  # in a tile
_STAGING_BYTES, _BARRIER_BYTES = 8 * KIB, KIB


class Axis(NamedTuple):
    """Taps that are `period` apart share a patch."""

    taps: int
    stride: int
    padding: int
    dilation: int
    period: int

    @property
    def halo(self) -> int:
        return (self.taps_in_patch - 1) * self.dilation

    @property
    def taps_in_patch(self) -> int:
        return ceil_div(self.taps, self.period)


class Cut(NamedTuple):
    """How planes are cut into tiles, and the patch that a tile reads."""

    positions: int
    images: int  # in a tile
    y: Axis
    x: Axis
    pitch: int
    rows: int  # of one image's patch
    strips: int
    strip_width: int
    tiles_in_strip: int

    @property
    def pixel_tiles(self) -> int:
        return self.strips * self.tiles_in_strip

    @property
    def patch_pixels(self) -> int:
        return self.images * self.rows * self.pitch

    @property
    def slot(self) -> int:
        """One image's positions."""
        return self.rows * self.pitch if self.images > 1 else self.positions

    def patch_room(self, row_bytes: int) -> int:
        return round_up(max(self.patch_pixels, self.positions) * row_bytes, KIB)

    @property
    def patches(self) -> int:
        """For each slice of the input's channels."""
        return self.y.period * self.x.period

    def stages(self, stage_taps: Pair) -> int:
        """Of the weights, for each slice. Along an axis, a stage has one tap or all a patch's."""
        axes = zip((self.y, self.x), stage_taps, strict=True)
        return math.prod(axis.taps if taps == 1 else axis.period for axis, taps in axes)


class Rings(NamedTuple):
    stage_taps: Pair  # in a stage of the weights: rows of them, and columns
    weight_stages: int
    patch_stages: int
    weights_stay: bool  # their ring holds them all, and is filled once


@dataclass(frozen=True)
class HopperTiling:
    cut: Cut
    channels: int  # in a tile
    workers: int  # in a block
    row_bytes: int
    rings: Rings
    two_passes: bool
    splits: int = 1  # workers that share a tile's slices (kernels/conv/hopper/split_k.cuh)
    reads_planes: bool = False  # of an NCHW input (kernels/conv/hopper/planes.cuh)
    gathers: bool = False  # them, with cp.async
    copies: Copies = False, False

    def __str__(self) -> str:
        cut, (rows, columns) = self.cut, self.rings.stage_taps
        tile = f"{self.channels}x{cut.positions}/{cut.images} x{self.workers}"
        stage = f"{rows}x{columns}x{self.row_bytes} B{' kept' * self.rings.weights_stay}"
        patches = f"{cut.patches} of {cut.rows}x{cut.pitch}{' in planes' * self.reads_planes}"
        patches += " gathered" * self.gathers
        passes = "two passes" if self.two_passes else "one pass"
        split = f", k split in {self.splits}" * (self.splits > 1)
        copied = "".join(f", {n} copied" for n in itertools.compress(("x", "weight"), self.copies))
        return f"wgmma {tile}, {stage}, {patches}, {passes}{split}{copied}"

    @property
    def consumers(self) -> int:
        """In a worker."""
        return ceil_div(self.channels, WARPGROUP_CHANNELS)

    @property
    def threads(self) -> int:
        return 128 * (1 + max(self.consumers, 2))

    @property
    def patch_bytes(self) -> int:
        return self.cut.patch_pixels * self.row_bytes

    @property
    def patch_room(self) -> int:
        return self.cut.patch_room(self.row_bytes)

    @property
    def stage_bytes(self) -> int:
        return math.prod(self.rings.stage_taps) * self.channels * self.row_bytes

    @property
    def accumulator_bytes(self) -> int:
        return 4 * self.consumers * WARPGROUP_CHANNELS * self.cut.positions

    @property
    def worker_bytes(self) -> int:
        weights = self.rings.weight_stages * self.stage_bytes
        return _fixed_bytes(self.channels) + weights + self.rings.patch_stages * self.patch_room

    def slices(self, layer: Layer) -> int:
        return ceil_div(16 * layer.tap_chunks, self.row_bytes)

    def pitches(self, layer: Layer) -> Pair:
        """The chunks in a pixel of x, and of the weight.

        TMA is slow on rows that start in the middle of a 32-byte sector, so a copy's are padded.
        The weight is read so often that its copy has whole rows.
        """
        chunks, (copies_x, copies_weight) = layer.tap_chunks, self.copies
        of_x = round_up(chunks, 2) if copies_x and chunks > 1 else chunks
        return of_x, round_up(chunks, self.row_bytes // 16) if copies_weight else chunks

    def split_slices(self, layer: Layer) -> int:
        return ceil_div(self.slices(layer), self.splits)

    def last_bytes(self, layer: Layer) -> int:
        """What the last slice holds of a pixel, in whole steps of a wgmma."""
        return round_up(16 * layer.tap_chunks, K_BYTES) - (self.slices(layer) - 1) * self.row_bytes

    def channel_tiles(self, layer: Layer) -> int:
        return ceil_div(layer.out_channels, self.channels)

    def tiles(self, layer: Layer) -> int:
        in_image = layer.groups * self.channel_tiles(layer) * self.cut.pixel_tiles
        return ceil_div(layer.images, self.cut.images) * in_image

    def team(self, measures: bool) -> int:
        return self.cut.pixel_tiles if measures and not self.two_passes else 1

    def workers_in_grid(self, layer: Layer, gpu: Gpu, measures: bool) -> int:
        """Whole teams, all of them resident. 0 if not even one fits."""
        if self.splits > 1:
            return self.tiles(layer) * self.splits
        resident, unit = gpu.multiprocessors * self.workers, self.team(measures)
        if self.rings.weights_stay:  # each worker must come back to the same channels
            unit *= layer.groups * self.channel_tiles(layer)
        return min(self.tiles(layer), resident - resident % unit)


def tilings(
    layer: Layer, gpu: Gpu, measures: bool, reads_planes: bool = False, gathers: bool = False
) -> Iterator[HopperTiling]:
    """All that fit in shared memory. A block has two workers of one consumer, or one of up to 3."""
    kinds = [(WARPGROUP_CHANNELS, 2)] * (not gathers)
    kinds += [(channels, 1) for channels in _tile_channels(layer)]
    pixel_bytes = 16 * layer.tap_chunks
    rows = [size for size in (128, 64) if size // 2 < pixel_bytes] or [32]
    cuts = _cuts_in_blocks(layer) if reads_planes else _cuts(layer)
    for cut, (channels, workers), row_bytes in itertools.product(cuts, kinds, rows):
        if channels > 2 * WARPGROUP_CHANNELS and cut.positions > _MOST_POSITIONS_OF_THREE:
            continue
        room = gpu.shared_bytes_per_block // workers - _fixed_bytes(channels)
        if rings := _rings(layer, cut, channels, row_bytes, room):
            for two_passes in (False, True) if measures and cut.pixel_tiles > 1 else (False,):
                tiling = HopperTiling(
                    cut, channels, workers, row_bytes, rings, two_passes, 1, reads_planes, gathers
                )
                if tiling.workers_in_grid(layer, gpu, measures):
                    yield tiling
                    yield from _split(tiling, layer, gpu)


def _tile_channels(layer: Layer) -> Iterator[int]:
    """With several consumers, no more than it takes: a tile's weights are its largest load."""
    yield WARPGROUP_CHANNELS
    for most in 2 * WARPGROUP_CHANNELS, 3 * WARPGROUP_CHANNELS:
        channels = round_up(ceil_div(layer.out_channels, ceil_div(layer.out_channels, most)), 8)
        if channels > most - WARPGROUP_CHANNELS:
            yield channels


def _split(tiling: HopperTiling, layer: Layer, gpu: Gpu) -> Iterator[HopperTiling]:
    """Into as many parts as fit in one wave, or half as many. None of them is empty."""
    slices = tiling.slices(layer)
    if slices * layer.taps < _FEWEST_TO_SPLIT or tiling.workers > 1:
        return
    most = min(gpu.multiprocessors // tiling.tiles(layer), _MOST_SPLITS)
    counts = {ceil_div(slices, ceil_div(slices, each)) for each in (most, most // 2) if each}
    yield from (replace(tiling, splits=each) for each in sorted(counts - {1}))


def _fixed_bytes(channels: int) -> int:
    return ceil_div(channels, WARPGROUP_CHANNELS) * _STAGING_BYTES + _BARRIER_BYTES


def _rings(layer: Layer, cut: Cut, channels: int, row_bytes: int, room: int) -> Rings | None:
    """Shares out `room` bytes, so that both rings reach about as far ahead."""
    patch = cut.patch_room(row_bytes)
    slices = ceil_div(16 * layer.tap_chunks, row_bytes)
    may_stay = layer.groups * layer.out_channels <= _MOST_CHANNELS_KEPT
    for stage_taps in _stage_shapes(cut, row_bytes):
        stage = math.prod(stage_taps) * channels * row_bytes
        stages = slices * cut.stages(stage_taps)
        patches = (room - stages * stage) // patch
        if may_stay and stages <= MOST_STAGES and patches >= 2:
            return Rings(stage_taps, stages, min(patches, MOST_STAGES), True)
        with_patch = min(cut.stages(stage_taps) / cut.patches, 6)
        patches = min(max(int(room / (patch + stage * with_patch)), 2), MOST_STAGES)
        depth = min((room - patches * patch) // stage, MOST_STAGES)
        if depth >= 3:
            return Rings(stage_taps, depth, patches, False)
    return None


def _stage_shapes(cut: Cut, row_bytes: int) -> list[Pair]:
    """The fewest taps that keep the tensor cores busy between two waits, and then fewer."""
    shapes: list[Pair] = []
    for shape in (1, 1), (1, cut.x.taps_in_patch), (cut.y.taps_in_patch, cut.x.taps_in_patch):
        if math.prod(shape) <= _MOST_STAGE_TAPS:
            shapes.insert(0, shape)
        if math.prod(shape) * cut.positions * row_bytes >= _BUSY_STAGE_BYTES:
            break
    return shapes


def _cuts(layer: Layer) -> Iterator[Cut]:
    apart, sharing = (_axes(layer, shares) for shares in (False, True))
    for positions in _POSITIONS:
        cuts = [*_whole_planes(layer, positions, *apart)]
        for y, x in dict.fromkeys([sharing, apart]):
            widths = _strip_widths(layer, positions, x)
            cuts += [_in_strips(layer, positions, y, x, width) for width in widths]
        for cut in cuts:
            if max(cut.pitch * cut.x.stride, cut.rows * cut.y.stride) <= LONGEST_BOX:
                yield cut


def _cuts_in_blocks(layer: Layer) -> Iterator[Cut]:
    """For a 1x1 filter, to which a plane is one long row."""
    y, x = _axes(layer, shares=False)
    for positions in _POSITIONS:
        if positions % BLOCK_PIXELS == 0:
            strips = ceil_div(layer.out_pixels, positions)
            yield Cut(positions, 1, y, x, positions, 1, strips, positions, 1)


def _axes(layer: Layer, shares: bool) -> tuple[Axis, Axis]:
    """Sharing patches saves loads and costs a halo, which grows with the dilation."""
    along = zip(layer.filter_size, layer.stride, layer.padding_before, layer.dilation, strict=True)
    y, x = (Axis(*each, period=min(each[:2]) if shares else each[0]) for each in along)
    return y, x


def _strip_widths(layer: Layer, positions: int, x: Axis) -> set[int]:
    height, width = layer.out_size
    if height == 1:
        return {min(positions, width)}
    widest = {pitch - x.halo for pitch in _PITCHES if x.halo < pitch < width + x.halo}
    return {width, *(ceil_div(width, ceil_div(width, each)) for each in widest)} | (
        set() if x.halo else widest  # a pitch that divides the tile leaves no row half read
    )


def _in_strips(layer: Layer, positions: int, y: Axis, x: Axis, strip_width: int) -> Cut:
    height, width = layer.out_size
    pitch = strip_width + x.halo
    if strip_width == width and x.stride == 1:
        # The zeros before a row also serve as those after the row above.
        pitch = min(pitch, max(layer.size[1] + x.padding, pitch - x.padding, width))
    tiles = ceil_div((height - 1) * pitch + strip_width, positions)
    last_start = pitch - math.gcd(positions, pitch) if tiles > 1 else 0
    rows = ceil_div(last_start + positions + x.halo, pitch) + y.halo
    return Cut(positions, 1, y, x, pitch, rows, ceil_div(width, strip_width), strip_width, tiles)


def _whole_planes(layer: Layer, positions: int, y: Axis, x: Axis) -> Iterator[Cut]:
    """Several images to a tile, which they nearly fill."""
    height, width = layer.out_size
    images = min(positions // layer.out_pixels, layer.images, _MOST_IMAGES)
    if images > 1 and images * layer.out_pixels > positions - _POSITIONS.step:
        yield Cut(positions, images, y, x, width, height, 1, width, 1)
