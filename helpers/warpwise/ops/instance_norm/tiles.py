"""How blocks share a channels-last tensor: the host's half of kernels/instance_norm/tile.cuh."""

import math
from ctypes import c_int, c_int64
from dataclasses import replace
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
_ALIGNMENTS = 32, 64, 128  # in bytes, of a folded row that is cut into slabs
_FEWEST_FOLDED_ROWS = 128  # with fewer, a block's fixed cost outweighs the alignment

_Tiling = jit.struct(
    pixels=c_int64,
    **dict.fromkeys(
        ["fold_bits", "part_rows", "row_vectors", "channels", "copies", "entries", "lanes"], c_int
    ),
    **dict.fromkeys(["slab", "slabs", "parts", "columns", "rows"], FastDivmod),
)


def fold_of(problem: Problem, width: int) -> int:
    """The fewest pixels that make whole vectors."""
    return width // math.gcd(width, problem.channels)


def describe(problem: Problem, tiles: Tiles) -> tuple[int, Any]:
    """The number of blocks, and the kernels' `Tiling`."""
    wide = _with_copies(problem, tiles.copies)
    fold = fold_of(wide, tiles.width)
    columns, image_rows = tiles.slab * fold // tiles.width, wide.size // fold
    rows, slabs = tiles.threads // columns, ceil_div(wide.channels, tiles.slab)
    part_rows = ceil_div(image_rows, tiles.parts)
    tiling = _Tiling(
        problem.size,
        (fold * tiles.copies).bit_length() - 1,
        part_rows,
        wide.channels * fold // tiles.width,
        problem.channels,
        tiles.copies,
        min(rows, part_rows) * fold,
        min(WARP, next_power_of_two(tiles.threads // tiles.slab + 1) // 2),
        *map(fast_divmod, (tiles.slab, slabs, tiles.parts, columns, rows)),
    )
    return check_steps(problem.batch * slabs * tiles.parts, "blocks"), tiling


def _with_copies(problem: Problem, copies: int) -> Problem:
    """As the tiles see it: so many pixels make one."""
    return replace(problem, channels=problem.channels * copies, size=problem.size // copies)


def choose_two_launches(problem: Problem, gpu: Gpu, resident: int = RESIDENT_TILES) -> ByTile:
    """For kernels that know no loose pixels or copies, and of which `resident` share an SM."""
    found = (each for slab in _slabs(problem) for each in _two_launches(problem, gpu, *slab))
    return min(found, key=lambda tiles: tile_microseconds(problem, tiles, gpu, resident))


def tile_candidates(problem: Problem, gpu: Gpu) -> list[BySlab | ByTile]:
    channels, itemsize, slabs = problem.channels, problem.dtype.itemsize, _slabs(problem)
    if channels <= TILE_THREADS and problem.size >= 2 * problem.width:  # an image has a whole row
        slabs.append((problem.width, channels))

    found: list[BySlab | ByTile] = []
    for width, slab in slabs:
        vectors = problem.size * slab // width
        for threads in (each for each in (128, TILE_THREADS) if each >= slab):
            clusters = [parts for parts in cluster_sizes(gpu)[1:] if vectors > parts * threads]
            found += [BySlab(width, slab, threads, parts) for parts in (1, *clusters)]
        found += _two_launches(problem, gpu, width, slab)

    for alignment in _ALIGNMENTS:
        copies = alignment // math.gcd(alignment, channels * itemsize)
        for slab in (size // itemsize for size in _SLAB_BYTES[-2:]):
            if copies > 1 and slab <= channels and problem.size >= _FEWEST_FOLDED_ROWS * copies:
                found += _two_launches(problem, gpu, problem.width, slab, copies)
    return list(dict.fromkeys(found))


def _slabs(problem: Problem) -> list[tuple[int, int]]:
    """The values in a vector and the channels in a slab, where images hold whole rows."""
    channels, itemsize = problem.channels, problem.dtype.itemsize
    width = math.gcd(problem.width, channels)
    slabs = [(width, min(channels, size // itemsize)) for size in _SLAB_BYTES]
    if width == 8 and problem.size <= 1024:  # a thread's fixed cost grows with its channels
        slabs.append((4, min(channels, 16)))
    if channels <= TILE_THREADS:  # whole pixels, which may fold into wider vectors
        slabs.append((math.gcd(problem.width, channels * problem.size), channels))
    return list(dict.fromkeys(slabs))


def _two_launches(
    problem: Problem, gpu: Gpu, width: int, slab: int, copies: int = 1
) -> list[ByTile]:
    """Whole waves of blocks. Each merges all its slab's partials, so they must not be too many."""
    wide = _with_copies(problem, copies)
    in_all = wide.batch * ceil_div(wide.channels, slab)
    rounds = ceil_div(wide.size * slab // width, TILE_THREADS)
    most = min(rounds, RESIDENT_TILES * gpu.multiprocessors)
    counts = [blocks * gpu.multiprocessors // in_all for blocks in (1, 2, 3, 6)]
    counts += [ceil_div(rounds, 8), ceil_div(rounds, 32)]
    return [ByTile(width, slab, TILE_THREADS, max(min(each, most), 1), copies) for each in counts]


def tile_microseconds(
    problem: Problem, tiles: Tiles, gpu: Gpu, resident: int = RESIDENT_TILES
) -> float:
    """An estimate, good only for comparing. Its constants were fitted to times on an H200."""
    problem = _with_copies(problem, tiles.copies)
    width, slab, threads, parts = tiles.width, tiles.slab, tiles.threads, tiles.parts
    itemsize, fold = problem.dtype.itemsize, fold_of(problem, width)
    vectors = ceil_div(ceil_div(problem.size // fold, parts), threads // (slab * fold // width))
    batches = ceil_div(vectors, 8 if width * itemsize == VECTOR_BYTES else 16)
    per_sm = ceil_div(problem.batch * ceil_div(problem.channels, slab) * parts, gpu.multiprocessors)
    waves = ceil_div(per_sm, resident * TILE_THREADS // threads)
    pixel_bytes, whole_pixels = problem.channels * itemsize, slab == problem.channels

    # Each wave waits for its batches, one after another, and for the other parts' moments.
    merged = parts * tiles.copies * slab / threads
    if isinstance(tiles, ByTile):
        launches, waiting = 1.17, waves * (0.93 * batches + 0.2 * merged)
        between_reads = problem.nbytes
    else:
        launches, waiting = 0.0, waves * (1.1 * batches + (parts > 1) * (1.15 + 0.35 * merged))
        between_reads = problem.nbytes // waves if batches > 1 else 0

    # An SM issues its blocks' instructions, and looks up each cache line that they touch.
    run_bytes = slab * itemsize + (16 if pixel_bytes % SECTOR_BYTES else 0)
    lines = threads * vectors * width * itemsize
    lines //= LINE_BYTES if whole_pixels else min(run_bytes, LINE_BYTES)
    instructions = 0.19 + 0.017 * width + vectors * (0.022 + 0.014 * width)
    issuing = per_sm * (threads / 256 * instructions + lines / 1060)

    # What has left the L2 cache is read twice, and memory is slower for short runs.
    passes = 2 + min(between_reads / gpu.l2_bytes, 1)
    edges = 0 if whole_pixels else (22 if pixel_bytes % 64 else 4.3) / (slab * itemsize)
    idling = 0.2 * (isinstance(tiles, BySlab) and parts > 1)  # a cluster loads nothing as it merges
    moving = passes * pass_microseconds(problem, gpu)
    moving *= 1 + (edges + idling) * min(problem.nbytes / gpu.l2_bytes, 1)
    return launches + math.hypot(waiting + issuing, moving)  # the two overlap, though not fully


def pass_microseconds(problem: Problem, gpu: Gpu) -> float:
    """To read the tensor once, or to write it."""
    sm_bytes_per_microsecond = 32_000 if gpu.capability == 90 else 10_000
    return problem.nbytes / (gpu.multiprocessors * sm_bytes_per_microsecond)
