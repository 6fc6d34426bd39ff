"""Which path suits a problem on a GPU: rules in terms of sizes and the GPU's limits."""

from warpwise.emulator.gpu import Gpu
from warpwise.ops.norm.paths import (
    TILE_THREADS,
    ByBlock,
    ByCluster,
    ByLanes,
    BySlab,
    ByTile,
    Path,
    Problem,
    Split,
    ceil_div,
)

WARP = 32
MAX_THREADS = 1024
# A block of 1024 threads leaves each 64 registers, and half of them can hold values.
MAX_VALUES_PER_THREAD = 32
# Several small blocks share a multiprocessor, so one loads while another waits at its barrier.
GOOD_THREADS = 256
MAX_CLUSTER_BLOCKS = 8  # the most that every GPU with clusters allows
FIRST_WITH_CLUSTERS = 90

SECTOR_BYTES = 32
MAX_SLAB = 32
TILE_BATCH = 4  # BATCH in tile.cuh


def choose_path(problem: Problem, gpu: Gpu) -> Path:
    if problem.channels_last:
        return _for_channels_last(problem, gpu)
    return _for_contiguous(problem, gpu)


def _for_contiguous(problem: Problem, gpu: Gpu) -> Path:
    plane_packs = ceil_div(problem.size, problem.width)
    max_packs = MAX_VALUES_PER_THREAD // problem.width

    if plane_packs <= WARP * min(max_packs, 4):
        lanes = min(WARP, _power_of_two(max(ceil_div(plane_packs, 4), 2 * problem.width)))
        return ByLanes(lanes, _power_of_two(ceil_div(plane_packs, lanes)))

    if plane_packs <= MAX_THREADS * max_packs:
        packs = min(max_packs, _power_of_two(ceil_div(plane_packs, GOOD_THREADS)))
        return ByBlock(_threads_to_hold(plane_packs, packs), packs)

    has_clusters = gpu.capability >= FIRST_WITH_CLUSTERS
    if has_clusters and plane_packs <= MAX_CLUSTER_BLOCKS * MAX_THREADS * max_packs:
        blocks = MAX_CLUSTER_BLOCKS
        return ByCluster(blocks, _threads_to_hold(plane_packs, blocks * max_packs), max_packs)

    return Split(GOOD_THREADS, max_packs)


def _for_channels_last(problem: Problem, gpu: Gpu) -> Path:
    def pixels_per_batch(slab: int) -> int:
        return TILE_THREADS // (slab // problem.width) * TILE_BATCH

    narrow = min(problem.channels, SECTOR_BYTES // problem.dtype.itemsize)
    slab = min(problem.channels, MAX_SLAB)
    slabs = problem.batch * ceil_div(problem.channels, slab)
    if problem.size <= pixels_per_batch(slab) or slabs >= 2 * gpu.multiprocessors:
        return BySlab(slab)
    if problem.size <= 2 * pixels_per_batch(narrow):
        return BySlab(narrow)
    parts = max(1, 2 * gpu.multiprocessors // slabs)
    return ByTile(slab, _round_up(ceil_div(problem.size, parts), pixels_per_batch(slab)))


def _threads_to_hold(total_packs: int, packs_each: int) -> int:
    return _round_up(ceil_div(total_packs, packs_each), WARP)


def _round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
