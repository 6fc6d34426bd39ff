"""The tables of threads that can hold a channels-last slab in registers, and their times."""

import itertools
import math

from warpwise.jit import Gpu
from warpwise.jit.config import MAX_GRID
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.limits import LINE_BYTES, SECTOR_BYTES, WARP, cluster_sizes
from warpwise.ops.common.offsets import MAX_STEPS
from warpwise.ops.instance_norm.paths import Problem, ResidentSlab
from warpwise.ops.instance_norm.tiles import pass_microseconds

_MOST_VECTORS = 24
_MOST_SLAB_BYTES = 256
_MOST_SHARED_SUMS = 2048  # 16 KB of shared memory, for the two passes


def resident_candidates(problem: Problem, gpu: Gpu) -> list[ResidentSlab]:
    """The likeliest to be quickest come first."""
    if problem.batch > MAX_GRID[1] or problem.planes * problem.size > MAX_STEPS:
        return []
    widest, itemsize = math.gcd(problem.width, problem.channels), problem.dtype.itemsize
    widths = dict.fromkeys(min(widest, each) for each in (4 // itemsize, 2, 4))
    tables = itertools.product(widths, (1, 2, 4, 8, 16, 32), (1, 2, 4, 8, 16), cluster_sizes(gpu))
    found = (each for each in itertools.starmap(ResidentSlab, tables) if _suits(problem, each))
    return sorted(found, key=lambda table: resident_microseconds(problem, table, gpu))


def _suits(problem: Problem, table: ResidentSlab) -> bool:
    vectors = table.vectors(problem.size)
    most_values = 64 if table.warps <= 8 else 32  # a larger block has fewer registers a thread
    return (
        vectors <= _MOST_VECTORS
        and vectors * table.width <= most_values
        and table.slab < 2 * problem.channels  # or half of its columns would be spare
        and table.slab * problem.dtype.itemsize <= _MOST_SLAB_BYTES
        and table.blocks * table.warps * table.slab <= _MOST_SHARED_SUMS
        and (vectors > 1 or table.warps == 1)  # more threads would only add sums to merge
        and (table.blocks == 1 or table.warps >= 4)
    )


def resident_microseconds(problem: Problem, table: ResidentSlab, gpu: Gpu) -> float:
    """An estimate to compare with `tile_microseconds`, and fitted in the same way."""
    itemsize, slabs = problem.dtype.itemsize, ceil_div(problem.channels, table.slab)
    per_sm = ceil_div(problem.batch * slabs * table.blocks, gpu.multiprocessors)
    slab_bytes = min(table.slab, problem.channels) * itemsize
    bytes_in_line = min(problem.channels * itemsize, LINE_BYTES)  # of one pixel
    is_cluster = table.blocks > 1

    # A warp works through its own values, and through the other warps' sums.
    sums_read = ceil_div(table.warps * table.blocks * table.columns, WARP)
    instructions = table.width * (0.0017 * table.vectors(problem.size) + 0.0081 * sums_read)
    # Blocks whose slabs lie in one cache line take turns at it.
    waiting = 2.7 * instructions + 0.57 * is_cluster + 0.01 * bytes_in_line / slab_bytes

    lines = problem.size / table.blocks * bytes_in_line / LINE_BYTES
    issuing = per_sm * (table.warps / 4 * instructions + lines / 540 + 0.26 * is_cluster)
    # Memory is slower for short runs, and more so for those that write parts of sectors.
    edges = 12.0
    if problem.channels * itemsize % SECTOR_BYTES:
        edges += 32 * min(problem.nbytes / gpu.l2_bytes, 1)
    moving = 2 * pass_microseconds(problem, gpu) * (1 + (slabs > 1) * edges / slab_bytes)
    return waiting + math.hypot(issuing, moving)
