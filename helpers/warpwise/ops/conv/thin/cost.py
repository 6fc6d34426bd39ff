"""Predicts how long a thin layer takes. The rates were fitted to seeded layers on an H200."""

import math

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.conv.layer import Layer
from warpwise.ops.conv.thin.tiling import ThinTiling, pixel_pieces, steps, unit_values

# In nanoseconds. What a warp takes of its SM for a tile:
_TILE = 2.38
_VECTOR, _VALUE = 4.72, 1.99  # a load of the patch, with its staging
_PRODUCT, _OF_PIXELS, _OF_WEIGHTS = 0.201, 0.945, 2.12  # an mma; and a fragment from shared memory
_OUTPUT, _STORE, _SCATTERED_STORE = 0.536, 2.76, 8.03  # a thread's; the last goes to eight planes
# A block:
_LATENCY, _ALONE = 1.7, 7.1  # of a tile; and how much longer a warp takes with an SM to itself
_WEIGHT_VALUE, _WEIGHT_LATENCY = 0.121, 0.108  # for its SM; and for the thread that loads it
_MERGING = 176.0  # a partial, by a thread of the second pass
# The whole GPU:
_STARTING, _MERGE, _SECOND_PASS = 1470.0, 2190.0, 1190.0
_PLANE = 1.11  # a block of merge.cu
_READING, _WRITING = 0.000215, 0.000271  # a byte
_CACHED = 0.947  # the share of L2 that the second pass finds as the first left it
_REWRITING, _REWRITING_RUN = 0.000337, 0.000327  # a byte in second_pass.cu; and a thread's vector


def time(tiling: ThinTiling, layer: Layer, gpu: Gpu, reads_vectors: bool) -> float:
    """In microseconds."""
    parts, size = tiling.parts(layer, gpu), layer.dtype.itemsize
    x_bytes = layer.images * math.prod(layer.size) * layer.in_channels * size * layer.sampling[1]
    reading, writing = x_bytes * _READING, layer.out_bytes * _WRITING
    total = (_MERGE + layer.planes * _PLANE) * tiling.merges_apart(parts)
    if tiling.recomputes:
        again = max(x_bytes - _CACHED * gpu.l2_bytes, 0) * _READING
        total += _pass(tiling, layer, gpu, reads_vectors, False, reading)
        total += _pass(tiling, layer, gpu, reads_vectors, True, again + writing)
        if not tiling.merges_apart(parts):
            total += _MERGING * parts * tiling.channels / tiling.threads
    else:
        run = math.gcd(layer.out_channels if layer.channels_last else layer.out_pixels, 16 // size)
        total += _pass(tiling, layer, gpu, reads_vectors, True, reading + writing)
        total += _SECOND_PASS + layer.out_bytes * (_REWRITING + _REWRITING_RUN / (run * size))
    return total / 1000


def _pass(
    tiling: ThinTiling, layer: Layer, gpu: Gpu, reads_vectors: bool, stores: bool, memory: float
) -> float:
    parts = tiling.parts(layer, gpu)
    blocks = ceil_div(tiling.shares(layer) * parts, gpu.multiprocessors)  # of the busiest SM
    tiles = ceil_div(math.prod(tiling.tiles(layer)), parts)  # of the busiest block
    warp = _warp_tile(tiling, layer, reads_vectors, stores)
    weights = tiling.channels * layer.taps * pixel_pieces(layer) * 8 // layer.dtype.itemsize
    waves = ceil_div(blocks, tiling.min_blocks)
    staging = blocks * weights * _WEIGHT_VALUE + waves * weights / tiling.threads * _WEIGHT_LATENCY
    busy, waiting = blocks * tiling.warps * warp, waves * (_LATENCY + warp * _ALONE)
    return _STARTING + staging + math.hypot(tiles * busy, tiles * waiting, memory)


def _warp_tile(tiling: ThinTiling, layer: Layer, reads_vectors: bool, stores: bool) -> float:
    of_weights, of_pixels = ceil_div(tiling.channels, 16), tiling.warp_pixels // 8
    step = of_weights * of_pixels * _PRODUCT + of_pixels * _OF_PIXELS + of_weights * _OF_WEIGHTS
    unit = _VECTOR if reads_vectors else unit_values(layer) * _VALUE
    store = (_STORE if layer.channels_last else _SCATTERED_STORE) / tiling.run(layer)
    outputs = tiling.channels * tiling.warp_pixels // 32
    loading = tiling.thread_units(layer) * unit
    return _TILE + loading + steps(layer) * step + outputs * (_OUTPUT + stores * store)
