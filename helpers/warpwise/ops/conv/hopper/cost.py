"""Predicts how long a tiling takes. The rates were fitted to seeded layers on an H200."""

import math

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.conv.hopper.tiling import HopperTiling
from warpwise.ops.conv.layer import Layer

# In nanoseconds. The main loop:
_MULTIPLYING = 0.22  # for each position, by one wgmma
_ISSUING, _STAGE = 7.9, 130.0  # a wgmma, however narrow; and a stage's wait and release
_LATENCY = 530.0  # from a release until the stage is full again
_PATCH_ROW, _WEIGHT_ROW = 0.62, 0.76  # TMA's work for a row
_RAGGED_PATCH, _RAGGED_WEIGHT = 0.29, 0.96  # and more where rows are not a whole number of stages
_SKIPPING = 0.06  # and more where a stride skips pixels
# The epilogue:
_FINISHING, _VECTOR, _VALUE = 550.0, 6.1, 11.0  # a tile; and a position, by how it is stored
_ADDED_VECTOR, _ADDED_VALUE = 20.0, 190.0  # its residual, for whose loads the epilogue waits
_MEETING, _EACH_MEMBER = 1600.0, 69.0  # as a team
_MEETING_AGAIN, _EACH_OF_MANY = 700.0, 18.0  # as a large team
# The whole GPU:
_STARTING, _COOPERATING, _SECOND_PASS = 670.0, 730.0, 3000.0
_STREAMING, _REWRITING = 0.00046, 0.00027  # a byte to or from memory; and one in the second pass
_FROM_L2 = 8e-05  # a byte
_SHORT_RUN = 0.0052  # a run of a plane's outputs, for each of their bytes
_PARTIAL = 0.052  # a channel's moments in one tile, written and merged
_SAME_LINES, _SAME_RAGGED_LINES = 14.0, 18.0  # a worker's turn at weights that the others want too

_FEW_TILES = 32  # as in kernels/conv/hopper/statistics.cuh


def time(
    tiling: HopperTiling, layer: Layer, gpu: Gpu, measures: bool, has_residual: bool = False
) -> float:
    """In microseconds."""
    workers, team = tiling.workers_in_grid(layer, gpu, measures), tiling.team(measures)
    tiles, stay, weights = tiling.tiles(layer), tiling.rings.weights_stay, _weights(tiling, layer)
    busy, main_loop = _main_loop(tiling, layer, 0 if stay else weights)
    epilogue = _epilogue(tiling, layer, team, has_residual and not tiling.two_passes)

    # The busiest worker has its tiles one after another, and the busiest SM has its workers'.
    waves = ceil_div(tiles, workers)
    in_sm = waves * ceil_div(workers, gpu.multiprocessors)
    if team == 1:
        in_sm = min(in_sm, ceil_div(tiles, gpu.multiprocessors) + 1)
    total = _slowest(waves * (main_loop + epilogue), in_sm * busy + epilogue, _bytes(tiling, layer))

    total += _STARTING + _COOPERATING * (team > 1) + weights * stay
    rivals = workers / (layer.groups * tiling.channel_tiles(layer))
    total += rivals * (_SAME_RAGGED_LINES if _is_ragged(tiling, layer) else _SAME_LINES)
    if tiling.splits > 1:
        total += 2000 + tiling.splits * tiling.accumulator_bytes * 0.012
    if tiling.two_passes:
        partials = layer.planes * tiling.cut.pixel_tiles
        total += _SECOND_PASS + _output_bytes(layer) * _REWRITING + partials * _PARTIAL
    return total / 1000


def _main_loop(tiling: HopperTiling, layer: Layer, weights: float) -> tuple[float, float]:
    """How long one tile keeps the tensor cores or TMA busy, and how long its worker takes."""
    cut, rings, slices = tiling.cut, tiling.rings, tiling.split_slices(layer)
    products = slices * layer.taps * tiling.row_bytes // 32
    # A narrow product waits for shared memory, from which it reads the weights as well.
    multiplying = products * tiling.consumers * max(cut.positions, 32 + cut.positions / 2)
    row = _PATCH_ROW + _RAGGED_PATCH * _is_ragged(tiling, layer) + _SKIPPING * (cut.x.stride > 1)
    loading = weights + slices * cut.patches * cut.patch_pixels * row
    busy = _slowest(multiplying * _MULTIPLYING, loading)
    stages = slices * cut.stages(rings.stage_taps)
    refills = max(
        0 if rings.weights_stay else stages / (rings.weight_stages - 1),
        slices * cut.patches / (rings.patch_stages - 1),
    )
    return busy, _slowest(busy, stages * _STAGE + products * _ISSUING, refills * _LATENCY)


def _epilogue(tiling: HopperTiling, layer: Layer, team: int, adds: bool) -> float:
    vector, value = _VECTOR + adds * _ADDED_VECTOR, _VALUE + adds * _ADDED_VALUE
    total = _FINISHING + tiling.cut.positions * (vector if layer.stores_vectors else value)
    if team > 1:
        total += _MEETING + _EACH_MEMBER * min(team, _FEW_TILES)
    if team > _FEW_TILES:
        total += _MEETING_AGAIN + _EACH_OF_MANY * team
    return total


def _bytes(tiling: HopperTiling, layer: Layer) -> float:
    """The time that memory and the L2 cache need, which all the SMs share."""
    cut, reloads = tiling.cut, not tiling.rings.weights_stay
    x_bytes = 16 * layer.images * layer.groups * math.prod(layer.size) * layer.tap_chunks
    rows = cut.patches * cut.patch_pixels + reloads * layer.taps * tiling.channels
    from_l2 = tiling.tiles(layer) * tiling.slices(layer) * rows * tiling.row_bytes
    total = (x_bytes + _output_bytes(layer)) * _STREAMING + from_l2 * _FROM_L2
    if not layer.channels_last and cut.strips > 1:
        total += _output_bytes(layer) * _SHORT_RUN / cut.strip_width
    return total


def _weights(tiling: HopperTiling, layer: Layer) -> float:
    row = _WEIGHT_ROW + _RAGGED_WEIGHT * _is_ragged(tiling, layer)
    return tiling.split_slices(layer) * layer.taps * tiling.channels * row


def _output_bytes(layer: Layer) -> int:
    return layer.planes * layer.out_pixels * layer.dtype.itemsize


def _is_ragged(tiling: HopperTiling, layer: Layer) -> bool:
    return 16 * layer.tap_chunks % tiling.row_bytes > 0


def _slowest(*times: float) -> float:
    """A little more than the longest, where others come close: they never overlap perfectly."""
    return sum(each**3 for each in times) ** (1 / 3)
