"""Predicts how long a tiling takes. The rates were fitted to seeded layers on an H200."""

import math

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.conv.hopper.tiling import K_BYTES, HopperTiling
from warpwise.ops.conv.layer import Layer

# In nanoseconds. The main loop:
_MULTIPLYING = 0.218  # for each position, by one wgmma
_SHARING, _THIRD = 0.0864, 0.0127  # and more if two workers take turns; or three consumers
_ISSUING, _STAGE = 14.2, 59.9  # a wgmma, however narrow; and a stage's wait and release
_PATCH = 167.0  # a patch's wait and release
_LATENCY, _FILLING = 195.0, 0.000736  # from a release until the stage is full again; and for a byte
_REFILLING = 1.59  # the share of a ring's round trips that nothing hides
_PATCH_ROW, _WEIGHT_ROW, _ROW_BYTE = 0.668, 0.479, 0.000144  # TMA's work for a row; a byte
_ACROSS_LINES, _ACROSS_SECTORS = 0.0431, 0.985  # and more, as a share, if rows start inside one
_WEIGHTS_ACROSS_LINES, _WEIGHTS_ACROSS_SECTORS = 0.245, 0.63
_SKIPPING = 0.0117  # and more where a stride skips pixels
_GATHERING = 0.0247  # a byte of planes, in place of TMA
_TRANSPOSING, _TRANSPOSED_PATCH = 0.0114, 164.0  # a byte of planes; and the barrier after it
# The epilogue:
_FINISHING, _VECTOR, _VALUE = 88.2, 8.49, 14.4  # a tile; and a position, by how it is stored
_BESIDE_ANOTHER = 0.193  # and more, as a share, for each further consumer
_IMAGE = 71.2  # and for each further image
_ADDED_VECTOR, _ADDED_VALUE = 20.0, 190.0  # its residual, for whose loads the epilogue waits
_MEETING, _EACH_MEMBER = 1660.0, 67.2  # as a team
_MEETING_LATER = 1060.0  # and more once the stores of earlier tiles are in the way
_STRAGGLING = 0.00363  # and a share of the main loop, which some members finish later
_MEETING_AGAIN, _EACH_OF_MANY = 307.0, 15.6  # as a large team
_HANDING_OVER, _SPLIT_BYTE = 24.3, 0.0158  # in split-K; and a byte of each split's accumulators
# The whole GPU:
_STARTING, _COOPERATING, _SECOND_PASS = 999.0, 1930.0, 3120.0
_STREAMING, _REWRITING = 0.00022, 0.000394  # a byte to or from memory; and one in the second pass
_WEIGHT_BYTE = 8.8e-05  # from memory
_IN_STEP = 0.0113  # and more, as a share, for a team, whose workers all load at the same time
_FROM_L2 = 6.15e-05  # a byte
_SHORT_RUN = 0.0099  # a run of a plane's outputs, for each of their bytes
_PARTIAL = 0.0406  # a channel's moments in one tile, written and merged
_PLANE = 1.01  # a block of merge.cu
_SAME_LINES = 15.9  # a worker's turn at weights that the others want too
_FIRST_PATCH = 0.137  # a row of it, which nothing overlaps

_SHARPNESS = 3.39  # of `_slowest`
_FEW_TILES = 32  # as in kernels/conv/hopper/statistics.cuh


def time(
    tiling: HopperTiling,
    layer: Layer,
    gpu: Gpu,
    measures: bool,
    has_residual: bool = False,
) -> float:
    """In microseconds."""
    workers, team = tiling.workers_in_grid(layer, gpu, measures), tiling.team(measures)
    tiles, stay = tiling.tiles(layer) * tiling.splits, tiling.rings.weights_stay
    x_pitch, weight_pitch = tiling.pitches(layer)
    of_x = _misalignment(tiling, x_pitch, _ACROSS_LINES, _ACROSS_SECTORS)
    of_weight = _misalignment(tiling, weight_pitch, _WEIGHTS_ACROSS_LINES, _WEIGHTS_ACROSS_SECTORS)
    if tiling.reads_planes:
        of_x = 1
    patch_rows = _patch_rows(tiling, layer) * of_x
    weight_rows = _weight_rows(tiling, layer) * of_weight
    of_bytes, skips = tiling.row_bytes * _ROW_BYTE, tiling.cut.x.stride > 1
    weights = weight_rows * (_WEIGHT_ROW + of_bytes)
    patches = patch_rows * (_PATCH_ROW + of_bytes + _SKIPPING * skips)
    if tiling.gathers:
        patches = patch_rows * tiling.row_bytes * _GATHERING
    busy, main_loop = _main_loop(tiling, layer, patches + weights * (not stay))
    epilogue = _epilogue(tiling, layer, team, has_residual and not tiling.two_passes)

    # The busiest worker has its tiles one after another, and the busiest SM has its workers'.
    waves = ceil_div(tiles, workers)
    if team > 1 and waves > 1:
        epilogue += _MEETING_LATER + _STRAGGLING * main_loop
    in_sm = waves * ceil_div(workers, gpu.multiprocessors)
    if team == 1:
        in_sm = min(in_sm, ceil_div(tiles, gpu.multiprocessors) + 1)
    rows = patch_rows + weight_rows * (not stay)
    moving = _memory(tiling, layer) + tiles * rows * tiling.row_bytes * _FROM_L2
    moving *= 1 + _IN_STEP * (team > 1)
    total = _slowest(waves * (main_loop + epilogue), in_sm * busy + epilogue, moving)

    total += _STARTING + tiling.cut.patch_pixels * _FIRST_PATCH
    total += _COOPERATING * (team > 1 or tiling.splits > 1) + weights * stay
    rivals = workers / (layer.groups * tiling.channel_tiles(layer) * tiling.splits)
    total += rivals * _SAME_LINES * of_weight
    if tiling.splits > 1:
        total += _HANDING_OVER + tiling.splits * tiling.accumulator_bytes * _SPLIT_BYTE
    if tiling.two_passes:
        partials = layer.planes * tiling.cut.pixel_tiles
        merging = layer.planes * _PLANE + partials * _PARTIAL
        total += _SECOND_PASS + merging + layer.out_bytes * _REWRITING
    return total / 1000


def _main_loop(tiling: HopperTiling, layer: Layer, loading: float) -> tuple[float, float]:
    """How long one tile keeps the tensor cores or TMA busy, and how long its worker takes."""
    cut, rings, slices = tiling.cut, tiling.rings, tiling.split_slices(layer)
    skipped = (tiling.row_bytes - tiling.last_bytes(layer)) * (tiling.splits == 1)
    products = layer.taps * (slices * tiling.row_bytes - skipped) // K_BYTES
    # A narrow product waits for shared memory, from which it reads the weights as well.
    multiplying = products * tiling.consumers * max(cut.positions, 32 + cut.positions / 2)
    multiplying *= _MULTIPLYING + _SHARING * (tiling.workers > 1) + _THIRD * (tiling.consumers > 2)
    transposing = tiling.reads_planes * slices * tiling.patch_bytes * _TRANSPOSING
    busy = _slowest(multiplying + transposing, loading)
    patches, stages = slices * cut.patches, slices * cut.stages(rings.stage_taps)
    issuing = stages * (_STAGE + tiling.reads_planes * _TRANSPOSED_PATCH) + products * _ISSUING
    issuing += patches * _PATCH
    # A place in a ring is filled, read, and held while the next stage of the weights is read.
    filling = patches * (_LATENCY + tiling.patch_bytes * _FILLING)
    refilling = (filling + transposing + multiplying * (1 + patches / stages)) / rings.patch_stages
    if not rings.weights_stay:
        filling = stages * (_LATENCY + tiling.stage_bytes * _FILLING)
        refilling = max(refilling, (filling + 2 * multiplying) / rings.weight_stages)
    return busy, _slowest(busy, issuing, refilling * _REFILLING)


def _epilogue(tiling: HopperTiling, layer: Layer, team: int, adds: bool) -> float:
    vector, value = _VECTOR + adds * _ADDED_VECTOR, _VALUE + adds * _ADDED_VALUE
    total = _FINISHING + tiling.cut.positions * (vector if layer.stores_vectors else value)
    total += _IMAGE * (tiling.cut.images - 1)
    total *= 1 + _BESIDE_ANOTHER * (tiling.consumers - 1)
    if team > 1:
        total += _MEETING + _EACH_MEMBER * min(team, _FEW_TILES)
    if team > _FEW_TILES:
        total += _MEETING_AGAIN + _EACH_OF_MANY * team
    return total


def _memory(tiling: HopperTiling, layer: Layer) -> float:
    """The time that memory needs, which all the SMs share."""
    x_bytes = 16 * layer.images * layer.groups * math.prod(layer.size) * layer.tap_chunks
    weight_bytes = 16 * layer.groups * layer.out_channels * layer.filter_chunks
    total = (x_bytes + layer.out_bytes) * _STREAMING + weight_bytes * _WEIGHT_BYTE
    if not layer.channels_last and tiling.cut.strips > 1:
        total += layer.out_bytes * _SHORT_RUN / tiling.cut.strip_width
    return total


def _patch_rows(tiling: HopperTiling, layer: Layer) -> int:
    return tiling.split_slices(layer) * tiling.cut.patches * tiling.cut.patch_pixels


def _weight_rows(tiling: HopperTiling, layer: Layer) -> int:
    """Those of the taps that a stage lacks count too: TMA fills them with zeros."""
    stages = tiling.split_slices(layer) * tiling.cut.stages(tiling.rings.stage_taps)
    return stages * tiling.stage_bytes // tiling.row_bytes


def _misalignment(tiling: HopperTiling, pitch: int, lines: float, sectors: float) -> float:
    """By what factor rows take longer, with so many chunks from one pixel to the next."""
    return 1 + lines * (16 * pitch % tiling.row_bytes > 0) + sectors * (pitch % 2)


def _slowest(*times: float) -> float:
    """More than the longest, where others come close: they never overlap perfectly."""
    return float(sum(each**_SHARPNESS for each in times) ** (1 / _SHARPNESS))
