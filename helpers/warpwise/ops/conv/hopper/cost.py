"""Predicts how long a tiling takes. The rates were fitted to seeded layers on an H200."""

import math

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.conv.hopper.tiling import K_BYTES, HopperTiling
from warpwise.ops.conv.layer import Layer

# In nanoseconds. The main loop:
_MULTIPLYING = 0.183  # for each position, by one wgmma
_SHARING = 0.0371  # and more if two workers take turns
_ISSUING, _STAGE = 4.64, 47.7  # a wgmma, however narrow; and a stage's wait and release
_PATCH = 131.0  # a patch's wait and release
_LATENCY, _FILLING = 313.0, 0.034  # from a release until the stage is full again; and for a byte
_REFILLING = 0.349  # the share of a ring's round trips that nothing hides
_PATCH_ROW, _WEIGHT_ROW = 0.176, 0.25  # TMA's work for a row
_ACROSS_LINES, _ACROSS_SECTORS = 0.096, 0.539  # and more, as a share, if rows start inside one
_SKIPPING = 0.0579  # and more where a stride skips pixels
_TRANSPOSING, _TRANSPOSED_PATCH = 0.00652, 69.9  # a byte of planes; and the barrier after it
# The epilogue:
_FINISHING, _VECTOR, _VALUE = 699.0, 4.17, 7.49  # a tile; and a position, by how it is stored
_BESIDE_ANOTHER = 0.0533  # and more, as a share, with two consumers
_ADDED_VECTOR, _ADDED_VALUE = 20.0, 190.0  # its residual, for whose loads the epilogue waits
_MEETING, _EACH_MEMBER = 1020.0, 21.9  # as a team
_MEETING_LATER = 695.0  # and more once the stores of earlier tiles are in the way
_MEETING_AGAIN, _EACH_OF_MANY = 643.0, 27.9  # as a large team
_HANDING_OVER, _SPLIT_BYTE = 231.0, 0.0117  # in split-K; and a byte of each split's accumulators
# The whole GPU:
_STARTING, _COOPERATING, _SECOND_PASS = 1150.0, 1580.0, 2470.0
_STREAMING, _REWRITING = 0.000329, 0.000348  # a byte to or from memory; and one in the second pass
_WEIGHT_BYTE = 0.000189  # from memory
_IN_STEP = 0.0512  # and more, as a share, for a team, whose workers all load at the same time
_FROM_L2 = 7.01e-05  # a byte
_SHORT_RUN = 0.00467  # a run of a plane's outputs, for each of their bytes
_PARTIAL = 0.0362  # a channel's moments in one tile, written and merged
_SAME_LINES = 10.1  # a worker's turn at weights that the others want too
_FIRST_PATCH = 0.381  # a row of it, which nothing overlaps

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
    of_x, of_weight = (_misalignment(tiling, pitch) for pitch in tiling.pitches(layer))
    if tiling.reads_planes:
        of_x = 1
    patch_rows = _patch_rows(tiling, layer) * of_x
    weight_rows = _weight_rows(tiling, layer) * of_weight
    weights = weight_rows * _WEIGHT_ROW
    patches = patch_rows * (_PATCH_ROW + _SKIPPING * (tiling.cut.x.stride > 1))
    busy, main_loop = _main_loop(tiling, layer, patches + weights * (not stay))
    epilogue = _epilogue(tiling, layer, team, has_residual and not tiling.two_passes)

    # The busiest worker has its tiles one after another, and the busiest SM has its workers'.
    waves = ceil_div(tiles, workers)
    if team > 1 and waves > 1:
        epilogue += _MEETING_LATER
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
        total += _SECOND_PASS + _output_bytes(layer) * _REWRITING + partials * _PARTIAL
    return total / 1000


def _main_loop(tiling: HopperTiling, layer: Layer, loading: float) -> tuple[float, float]:
    """How long one tile keeps the tensor cores or TMA busy, and how long its worker takes."""
    cut, rings, slices = tiling.cut, tiling.rings, tiling.split_slices(layer)
    skipped = (tiling.row_bytes - tiling.last_bytes(layer)) * (tiling.splits == 1)
    products = layer.taps * (slices * tiling.row_bytes - skipped) // K_BYTES
    # A narrow product waits for shared memory, from which it reads the weights as well.
    multiplying = products * tiling.consumers * max(cut.positions, 32 + cut.positions / 2)
    multiplying *= _MULTIPLYING + _SHARING * (tiling.workers > 1)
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
    total *= 1 + _BESIDE_ANOTHER * (tiling.consumers > 1)
    if team > 1:
        total += _MEETING + _EACH_MEMBER * min(team, _FEW_TILES)
    if team > _FEW_TILES:
        total += _MEETING_AGAIN + _EACH_OF_MANY * team
    return total


def _memory(tiling: HopperTiling, layer: Layer) -> float:
    """The time that memory needs, which all the SMs share."""
    x_bytes = 16 * layer.images * layer.groups * math.prod(layer.size) * layer.tap_chunks
    weight_bytes = 16 * layer.groups * layer.out_channels * layer.filter_chunks
    total = (x_bytes + _output_bytes(layer)) * _STREAMING + weight_bytes * _WEIGHT_BYTE
    if not layer.channels_last and tiling.cut.strips > 1:
        total += _output_bytes(layer) * _SHORT_RUN / tiling.cut.strip_width
    return total


def _patch_rows(tiling: HopperTiling, layer: Layer) -> int:
    return tiling.split_slices(layer) * tiling.cut.patches * tiling.cut.patch_pixels


def _weight_rows(tiling: HopperTiling, layer: Layer) -> int:
    """Those of the taps that a stage lacks count too: TMA fills them with zeros."""
    stages = tiling.split_slices(layer) * tiling.cut.stages(tiling.rings.stage_taps)
    return stages * tiling.stage_bytes // tiling.row_bytes


def _output_bytes(layer: Layer) -> int:
    return layer.planes * layer.out_pixels * layer.dtype.itemsize


def _misalignment(tiling: HopperTiling, pitch: int) -> float:
    """By what factor rows take longer, with so many chunks from one pixel to the next."""
    return 1 + _ACROSS_LINES * (16 * pitch % tiling.row_bytes > 0) + _ACROSS_SECTORS * (pitch % 2)


def _slowest(*times: float) -> float:
    """More than the longest, where others come close: they never overlap perfectly."""
    return math.hypot(*times)
