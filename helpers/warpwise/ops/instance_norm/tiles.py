"""How blocks share a channels-last tensor: the host's half of kernels/instance_norm/tile.cuh."""

import math
from ctypes import c_int, c_int64
from typing import Any

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, next_power_of_two
from warpwise.ops.common.limits import LINE_BYTES, SECTOR_BYTES, VECTOR_BYTES, WARP, cluster_sizes
from warpwise.ops.common.offsets import FastDivmod, check_steps, fast_divmod
from warpwise.ops.instance_norm.paths import BySlab, ByTile, Problem, Tiles

TILE_THREADS = 256  # as in tile.cuh
RESIDENT_TILES = 3
_SLAB_BYTES = 32, 64, 128, 256

_Tiling = jit.struct(
    image_rows=c_int64,
    **dict.fromkeys(["part_rows", "row_vectors", "channels", "entries", "lanes"], c_int),
    **dict.fromkeys(["slab", "slabs", "parts", "columns", "rows"], FastDivmod),
)


def fold_of(problem: Problem, width: int) -> int:
    """The fewest pixels that make whole vectors."""
    return width // math.gcd(width, problem.channels)


def describe(problem: Problem, tiles: Tiles) -> tuple[int, Any]:
    """The number of blocks, and the kernels' `Tiling`."""
    fold = fold_of(problem, tiles.width)
    columns, image_rows = tiles.slab * fold // tiles.width, problem.size // fold
    rows, slabs = tiles.threads // columns, ceil_div(problem.channels, tiles.slab)
    part_rows = ceil_div(image_rows, tiles.parts)
    tiling = _Tiling(
        image_rows,
        part_rows,
        problem.channels * fold // tiles.width,
        problem.channels,
        min(rows, part_rows) * fold,
        min(WARP, next_power_of_two(tiles.threads // tiles.slab + 1) // 2),
        *map(fast_divmod, (tiles.slab, slabs, tiles.parts, columns, rows)),
    )
    return check_steps(problem.batch * slabs * tiles.parts, "blocks"), tiling


def choose_two_launches(problem: Problem, gpu: Gpu, resident: int = RESIDENT_TILES) -> ByTile:
    """For kernels of which `resident` blocks share an SM."""
    found = (each for each in tile_candidates(problem, gpu) if isinstance(each, ByTile))
    return min(found, key=lambda tiles: tile_microseconds(problem, tiles, gpu, resident))


def tile_candidates(problem: Problem, gpu: Gpu) -> list[BySlab | ByTile]:
    channels, itemsize = problem.channels, problem.dtype.itemsize
    width = math.gcd(problem.width, channels)
    slabs = [(width, min(channels, size // itemsize)) for size in _SLAB_BYTES]
    if width == 8 and problem.size <= 1024:  # a thread's fixed cost grows with its channels
        slabs.append((4, min(channels, 16)))
    if channels <= TILE_THREADS:  # whole pixels, which may fold into wider vectors
        slabs.append((math.gcd(problem.width, channels * problem.size), channels))

    found: list[BySlab | ByTile] = []
    for width, slab in dict.fromkeys(slabs):
        vectors, in_all = problem.size * slab // width, problem.batch * ceil_div(channels, slab)
        for threads in (each for each in (128, TILE_THREADS) if each >= slab):
            clusters = [parts for parts in cluster_sizes(gpu)[1:] if vectors > parts * threads]
            found += [BySlab(width, slab, threads, parts) for parts in (1, *clusters)]
        # Whole waves of blocks. Each merges all its slab's partials, so they must not be too many.
        rounds, most = ceil_div(vectors, TILE_THREADS), RESIDENT_TILES * gpu.multiprocessors
        counts = [blocks * gpu.multiprocessors // in_all for blocks in (1, 2, 3, 6)]
        for parts in (*counts, ceil_div(rounds, 8), ceil_div(rounds, 32)):
            found.append(ByTile(width, slab, TILE_THREADS, max(min(parts, rounds, most), 1)))
    return list(dict.fromkeys(found))


def tile_microseconds(
    problem: Problem, tiles: Tiles, gpu: Gpu, resident: int = RESIDENT_TILES
) -> float:
    """An estimate, good only for comparing. Its constants were fitted to times on an H200."""
    width, slab, threads, parts = tiles.width, tiles.slab, tiles.threads, tiles.parts
    itemsize, fold = problem.dtype.itemsize, fold_of(problem, width)
    vectors = ceil_div(ceil_div(problem.size // fold, parts), threads // (slab * fold // width))
    batches = ceil_div(vectors, 8 if width * itemsize == VECTOR_BYTES else 16)
    per_sm = ceil_div(problem.batch * ceil_div(problem.channels, slab) * parts, gpu.multiprocessors)
    waves = ceil_div(per_sm, resident * TILE_THREADS // threads)
    tensor_bytes = problem.planes * problem.size * itemsize
    pixel_bytes, whole_pixels = problem.channels * itemsize, slab == problem.channels

    # Each wave waits for its batches, one after another, and for the other parts' moments.
    merged = parts * slab / threads
    if isinstance(tiles, ByTile):
        launches, waiting = 1.17, waves * (0.93 * batches + 0.2 * merged)
        between_reads = tensor_bytes
    else:
        launches, waiting = 0.0, waves * (1.1 * batches + (parts > 1) * (1.15 + 0.35 * merged))
        between_reads = tensor_bytes // waves if batches > 1 else 0

    # An SM issues its blocks' instructions, and looks up each cache line that they touch.
    run_bytes = slab * itemsize + (16 if pixel_bytes % SECTOR_BYTES else 0)
    lines = threads * vectors * width * itemsize
    lines //= LINE_BYTES if whole_pixels else min(run_bytes, LINE_BYTES)
    instructions = 0.19 + 0.017 * width + vectors * (0.022 + 0.014 * width)
    issuing = per_sm * (threads / 256 * instructions + lines / 1060)

    # What has left the L2 cache is read twice, and memory is slower for short runs.
    passes = 2 + min(between_reads / gpu.l2_bytes, 1)
    edges = 0 if whole_pixels else (22 if pixel_bytes % 64 else 4.3) / (slab * itemsize)
    moving = passes * pass_microseconds(problem, gpu)
    moving *= 1 + edges * min(tensor_bytes / gpu.l2_bytes, 1)
    return launches + math.hypot(waiting + issuing, moving)  # the two overlap, though not fully


def pass_microseconds(problem: Problem, gpu: Gpu) -> float:
    """To read the tensor once, or to write it."""
    sm_bytes_per_microsecond = 32_000 if gpu.capability == 90 else 10_000
    tensor_bytes = problem.planes * problem.size * problem.dtype.itemsize
    return tensor_bytes / (gpu.multiprocessors * sm_bytes_per_microsecond)
