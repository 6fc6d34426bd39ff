"""How a loop nest is spread over threads: the vector's width, the lanes of a row, and the grid."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from warpwise.fusion.graph import Node
from warpwise.fusion.loops import LoopNest
from warpwise.jit.gpus import Gpu
from warpwise.jit.rounding import ceil_div, next_power_of_two, round_up

WARP = 32
VECTOR_BYTES = 16  # the most that one instruction loads
TILE = 64  # the side of a tile that is transposed through shared memory
# The figures below come from sweeps on an H200.
FLAT_THREADS = 128
TILE_THREADS = 256
SHORT_ROW_THREADS = 128  # of a block whose rows each need a warp or less
LANE_ELEMENTS = 16  # that a lane holds, or twice as many in a row of over MOST_LANES lanes
FEW_ELEMENTS = 4096  # for each SM. Up to here, a lane holds half as many
MOST_HELD = 64  # registers of a lane for its elements
MOST_LANES = 512  # in a block, unless the row would not fit otherwise
MOST_THREADS = 1024
LONGEST_SUMMED_ROW = 8192  # that can be held beside its columns' sums
SHORTEST_UNALIGNED_ROW = 2048  # that is worth vectors, though it starts in the middle of one
_UNEVEN_LANES = (5, 6, 10)  # to a row. They leave only two of a warp's lanes spare
_TILE_BYTES = 48 * 1024  # all the shared memory that a kernel can declare
_CLUSTER_BLOCKS = 8  # the most that every GPU with clusters allows


class Schedule(NamedTuple):
    width: int  # elements in a vector
    grid: tuple[int, ...]
    threads: int
    lanes: int = 1  # threads that share a row
    vectors: int = 0  # that each lane holds in registers; 0 if it loops over the row in each pass
    is_unaligned: bool = False  # each row has a few elements before and after its vectors
    resident: int = 1  # blocks that must fit on an SM, which limits each thread's registers
    tile_bytes: int = _TILE_BYTES  # of shared memory for transposing

    @property
    def rows(self) -> int:
        """In one block."""
        if self.lanes < WARP:
            return self.threads // WARP * (WARP // self.lanes)
        return max(self.threads // self.lanes, 1)

    @property
    def blocks(self) -> int:
        """That share a row. If they reduce it, they are a cluster."""
        return max(self.lanes // self.threads, 1)


def longest_held_row(gpu: Gpu) -> int:
    return 2 * LANE_ELEMENTS * MOST_THREADS * _most_blocks(gpu)


def schedule(nest: LoopNest, gpu: Gpu) -> Schedule:
    kind, rows, columns = nest.space
    moved = [step.dtype for step in _vector_loads(nest)]
    moved += [x.dtype for x in nest.stores if x.access.uses("column") and not x.column_sums]
    width = VECTOR_BYTES // max((dtype.itemsize for dtype in moved), default=4)
    if kind == "flat":
        return Schedule(width, (ceil_div(columns, FLAT_THREADS * width),), FLAT_THREADS)
    if kind == "tiles":
        tiles = ceil_div(rows, TILE) * ceil_div(columns, TILE)
        return Schedule(math.gcd(width, rows, columns), (tiles,), TILE_THREADS)
    if kind == "interleaved":
        return _interleaved(rows, columns, gpu)
    if nest.column_sums:
        return _summing_columns(nest, math.gcd(width, columns), *nest.column_sums)
    if columns % width and columns >= SHORTEST_UNALIGNED_ROW and nest.has_plain_columns():
        return _looping(nest, width, gpu)
    width = math.gcd(width, columns)
    return _holding(nest, width, gpu) or _looping(nest, width, gpu)


def schedule_side_by_side(nests: list[LoopNest], gpu: Gpu) -> list[Schedule]:
    """Kernels that share a launch must agree on a block's size, and share its shared memory."""
    tiled = sum(nest.space.kind == "tiles" for nest in nests)
    tile_bytes = _TILE_BYTES * 3 // 4 // max(tiled, 1)  # reductions need some too
    return [
        _in_blocks_of(TILE_THREADS, nest, schedule(nest, gpu))._replace(tile_bytes=tile_bytes)
        for nest in nests
    ]


def _in_blocks_of(threads: int, nest: LoopNest, alone: Schedule) -> Schedule:
    """The nearest schedule that has blocks of this size, and no clusters."""
    (kind, rows, columns), width = nest.space, alone.width
    if kind in ("flat", "tiles"):
        return Schedule(width, (ceil_div(alone.grid[0] * alone.threads, threads),), threads)
    if kind == "interleaved":
        lanes = min(alone.lanes, threads // min(alone.rows, WARP))
    elif alone.lanes <= WARP or 2 * columns <= threads * width:
        lanes = min(next_power_of_two(alone.lanes), WARP)
    elif nest.has_reductions or nest.column_sums:
        lanes = threads
    else:
        lanes = round_up(alone.lanes, threads)
    vectors = ceil_div(min(alone.lanes * alone.vectors * width, columns), lanes * width)
    if nest.column_sums:
        grid = *alone.grid[:2], ceil_div(columns, lanes * vectors * width)
        return Schedule(width, grid, threads, lanes, vectors)
    vectors = vectors if vectors * width <= 2 * LANE_ELEMENTS else 0
    blocks = ceil_div(rows * lanes, threads)
    return Schedule(width, (blocks,), threads, lanes, vectors, alone.is_unaligned)


def _holding(nest: LoopNest, width: int, gpu: Gpu) -> Schedule | None:
    _, rows, columns = nest.space
    registers = _registers_per_element(nest)
    most = max(min(2 * LANE_ELEMENTS, int(MOST_HELD / registers)), width)
    wanted = min(LANE_ELEMENTS, int(MOST_HELD / 2 / registers))
    lanes = _lanes_for(columns, width, wanted, most, _UNEVEN_LANES)
    if lanes > MOST_LANES:
        lanes = _lanes_for(columns, width, most, most)
    # With so little work, a call takes as long as one thread does.
    half = LANE_ELEMENTS // 2
    if rows * columns <= FEW_ELEMENTS * gpu.multiprocessors and columns <= half * MOST_LANES:
        lanes = _lanes_for(columns, width, half, half)
    # So large a block spends much of its time at barriers. Only a long row's stores repay that,
    # or a chain of three reductions, whose loops would load 32-bit values again.
    is_repaid = nest.stores_rows or (width <= 4 and _reducing_passes(nest) >= 3)
    if lanes > MOST_LANES and rows >= gpu.multiprocessors and not is_repaid:
        return None
    blocks = min(next_power_of_two(ceil_div(lanes, MOST_LANES)), _most_blocks(gpu))
    threads = round_up(ceil_div(lanes, blocks), WARP) if lanes > WARP else SHORT_ROW_THREADS
    # A block of the most threads has half the registers for each.
    if threads > (MOST_THREADS if registers * most <= MOST_HELD // 2 else MOST_LANES):
        return None
    lanes = threads * blocks if lanes > WARP else lanes
    grid = (ceil_div(rows, Schedule(width, (), threads, lanes).rows) * blocks,)
    vectors = ceil_div(columns, lanes * width)
    # One large block alone on an SM could not load while it waits at a barrier.
    is_light = registers * vectors * width <= MOST_HELD * 3 // 4
    resident = MOST_THREADS // threads if is_light and threads > MOST_LANES // 2 else 1
    return Schedule(width, grid, threads, lanes, vectors, resident=resident)


def _looping(nest: LoopNest, width: int, gpu: Gpu) -> Schedule:
    _, rows, columns = nest.space
    lanes = max(next_power_of_two(ceil_div(columns, 2 * LANE_ELEMENTS)), WARP)
    if nest.has_reductions:
        threads = min(lanes, MOST_THREADS)
        lanes = min(lanes, threads * (_most_blocks(gpu) if rows < gpu.multiprocessors else 1))
    else:
        threads = min(lanes, FLAT_THREADS)
        lanes = max(columns // (2 * LANE_ELEMENTS * threads), 1) * threads
    return Schedule(width, (rows * lanes // threads,), threads, lanes, 0, columns % width > 0)


def _interleaved(rows: int, columns: int, gpu: Gpu) -> Schedule:
    """A warp's loads take 32 neighbouring rows, or 8 where that would leave SMs with no block."""
    is_few = rows < WARP * gpu.multiprocessors and columns <= 4 * MOST_THREADS
    lanes = next_power_of_two(ceil_div(columns, LANE_ELEMENTS))
    lanes = min(lanes, MOST_THREADS // 8 if is_few else WARP)
    vectors = ceil_div(columns, lanes) if columns <= lanes * LANE_ELEMENTS else 0
    threads = max((8 if is_few and lanes > WARP else WARP) * lanes, SHORT_ROW_THREADS)
    return Schedule(1, (ceil_div(rows, threads // lanes),), threads, lanes, vectors)


def _summing_columns(nest: LoopNest, width: int, batches: int, parts: int) -> Schedule:
    """The grid is (parts, batches, stretches of a row). A row that is reduced is one stretch."""
    columns = nest.space.columns
    if nest.has_reductions:
        wanted = LANE_ELEMENTS // 2 if columns <= LONGEST_SUMMED_ROW // 4 else LANE_ELEMENTS
        lanes = _lanes_for(columns, width, wanted, LANE_ELEMENTS)
        vectors = ceil_div(columns, lanes * width)
    else:
        vectors = max(LANE_ELEMENTS // 2 // width, 1)
        stretches = ceil_div(columns, MOST_LANES // 2 * vectors * width)
        lanes = _lanes_for(ceil_div(columns, stretches), width, vectors * width, vectors * width)
    threads = lanes if lanes > WARP else SHORT_ROW_THREADS
    grid = parts, batches, ceil_div(columns, lanes * vectors * width)
    return Schedule(width, grid, threads, lanes, vectors)


def _lanes_for(columns: int, width: int, wanted: int, most: int, also: Iterable[int] = ()) -> int:
    """Part of a warp, or whole warps: with few idle, and about `wanted` elements for each.

    The part is a power of two, or one of `also`.
    """

    def lanes_with(vectors: int) -> int:
        lanes = ceil_div(columns, vectors * width)
        # Too few lanes would each load from a different sector.
        fewest = min(next_power_of_two(columns // width), 4)
        return round_up(lanes, WARP) if lanes > WARP else max(next_power_of_two(lanes), fewest)

    def cost(lanes: int) -> float:
        elements = ceil_div(columns, lanes * width) * width
        distance = abs(math.log2(elements / max(wanted, width)))
        # Bounds checks and barriers cost a little. So does a warp's load that is from many rows.
        extras = 0.05 * (lanes * elements > columns) + 0.05 * (lanes > WARP)
        scatter = max(math.log2(WARP / (lanes * width)), 0)
        # Spare lanes cost more, and so do lanes that shuffle more often than they load.
        extras += 0.15 * (lanes < WARP and WARP % lanes > 0) + 0.3 * (elements < 4)
        taken = WARP / (WARP // lanes) if lanes < WARP else lanes
        return taken * elements * (1 + extras + 0.1 * distance + 0.35 * scatter)

    vectors = range(1, max(most // width, 1) + 1)
    fitting = [lanes for lanes in also if ceil_div(columns, lanes * width) in vectors]
    return min([*map(lanes_with, vectors), *fitting], key=cost)


def _reducing_passes(nest: LoopNest) -> int:
    return sum(bool(each.reductions) for each in nest.passes())


def _vector_loads(nest: LoopNest) -> list[Node]:
    """Those whose elements are evenly spaced along a row."""
    loads = [step for step in nest.steps if step.op == "load"]
    return [step for step in loads if step.value.address.step("column", VECTOR_BYTES // 2)]


def _registers_per_element(nest: LoopNest) -> float:
    """A lane holds first what it has loaded, and later what it keeps between passes."""
    dtypes = {step.name: step.dtype for step in nest.steps}
    loaded = sum(step.dtype.itemsize for step in _vector_loads(nest))
    passes = nest.passes(keeps_values=True)
    kept = max(sum(max(dtypes[name].itemsize, 4) for name in each.kept) for each in passes)
    return max(loaded, kept, 4) / 4


def _most_blocks(gpu: Gpu) -> int:
    return _CLUSTER_BLOCKS if gpu.capability >= 90 else 1
