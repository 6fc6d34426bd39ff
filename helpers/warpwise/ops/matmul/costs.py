"""The cost model: how long a product should take with one tiling and one schedule.

It has the same few terms for every kernel, and each kernel has its own constants for them. These
were fitted to sweeps on an H200 by `python -m validation.matmul_costs`. They are all for one SM, so
on another GPU the times are wrong, but their order should be about right.
"""

from typing import NamedTuple

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.jit.tensor_maps import BOX_COLUMNS
from warpwise.ops.common.limits import LINE_BYTES, VECTOR_BYTES
from warpwise.ops.matmul.operands import Operand, Product
from warpwise.ops.matmul.schedule import Schedule
from warpwise.ops.matmul.tilings import FewRows, Hopper, RegisterTiles, TensorCores, Tiling


class Costs(NamedTuple):
    """In nanoseconds, up to `per_kb_copied`; the rest are ratios."""

    launch: float
    per_million_products: float  # multiply-adds, on one SM
    per_thousand_factors: float  # that a step's warps read
    per_thousand_along_k: float  # values of a step whose rows, as stored, run along k
    per_kb_loaded: float  # by one SM, from the L2 cache
    per_kb_contended: float  # what that takes longer with all SMs at work
    per_kb_stored: float
    per_kb_of_memory: float  # of an SM's share of A, B and C, with all SMs at work
    step_latency: float  # the least that a step can take
    warp_products: float  # and longer for each million of one warp's, which follow each other
    warp_loads: float  # and for each KB that one warp loads
    tile_latency: float  # from the start of a work tile to its first products, and after its last
    warp_stores: float  # and longer for each thousand values of one warp's
    cluster_step: float  # what a step takes longer where blocks wait for each other
    fix_up: float  # the second launch
    per_kb_of_partials: float  # of an SM's share
    per_part: float  # of one tile, which a thread of the fix-up adds one after another
    copy: float  # the launch that aligns an operand
    per_kb_copied: float  # of an SM's share
    straddling: float  # what loads cost more where rows do not start at cache lines
    zeros: float  # and for the zeros with which TMA fills up a row
    single_values: float  # and where they are not vectors
    pairs: float  # or are vectors of only two values
    straddled: float  # what reading memory costs more where rows do not start at cache lines
    narrow: float  # what reading memory costs more in pieces of 64 bytes
    ragged: float  # what stores cost more where the rows of C are not whole vectors
    odd_width: float  # and where the Hopper kernel's tile is not whole panels
    multicast: float  # what it costs a block that its partner loads half of a slice
    stream_k: float  # what the L2 cache misses more when the blocks are out of step
    idle_help: float  # how much of the idle SMs' time comes back, as power and bandwidth
    overlap: float  # 1 if two limits add up, and more the nearer the time is to the larger alone
    latency_overlap: float  # the same for an SM's work and its latencies
    memory_overlap: float  # and for those two and the memory


# A constant for what a kernel never does, such as clusters off Hopper, has no effect.
# fmt: off
COSTS: dict[type[Tiling], Costs] = {
    Hopper: Costs(
        launch=1260, per_million_products=128, per_thousand_factors=9.25, per_thousand_along_k=0.18,
        per_kb_loaded=3.99, per_kb_contended=5.67, per_kb_stored=31.9, per_kb_of_memory=30.8,
        step_latency=86.5, warp_products=50.6, warp_loads=0.842, tile_latency=369, warp_stores=21.1,
        cluster_step=61.4, fix_up=708, per_kb_of_partials=49.5, per_part=69.6, copy=1780,
        per_kb_copied=62, straddling=0.797, zeros=3.97, single_values=1, pairs=1, straddled=0.0384,
        narrow=0.0078, ragged=1.08, odd_width=0.86, multicast=0.205, stream_k=0.256,
        idle_help=0.0356, overlap=14.5, latency_overlap=2.26, memory_overlap=2.4,
    ),
    TensorCores: Costs(
        launch=606, per_million_products=395, per_thousand_factors=0.247,
        per_thousand_along_k=0.123, per_kb_loaded=10.4, per_kb_contended=0.148, per_kb_stored=28.2,
        per_kb_of_memory=18.5, step_latency=103, warp_products=49.3, warp_loads=18.3,
        tile_latency=1170, warp_stores=104, cluster_step=30, fix_up=742, per_kb_of_partials=37.7,
        per_part=72.7, copy=1600, per_kb_copied=71.9, straddling=0.544, zeros=2, single_values=3.71,
        pairs=0.384, straddled=0.0593, narrow=1.1, ragged=0.91, odd_width=0.5, multicast=1,
        stream_k=1, idle_help=0.0899, overlap=15.7, latency_overlap=1, memory_overlap=1.72,
    ),
    RegisterTiles: Costs(
        launch=964, per_million_products=1250, per_thousand_factors=80.3, per_thousand_along_k=28.5,
        per_kb_loaded=22.4, per_kb_contended=1.86, per_kb_stored=24.7, per_kb_of_memory=21.5,
        step_latency=97.3, warp_products=25900, warp_loads=104, tile_latency=5.77, warp_stores=5,
        cluster_step=30, fix_up=989, per_kb_of_partials=52.4, per_part=75.4, copy=1320,
        per_kb_copied=64.3, straddling=0.397, zeros=2, single_values=0.0422, pairs=1,
        straddled=0.175, narrow=0.893, ragged=0.956, odd_width=0.5, multicast=1, stream_k=1,
        idle_help=0.0068, overlap=3.48, latency_overlap=4.19, memory_overlap=2.39,
    ),
    FewRows: Costs(
        launch=950, per_million_products=7030, per_thousand_factors=18.2,
        per_thousand_along_k=0.557, per_kb_loaded=2.83, per_kb_contended=1.23, per_kb_stored=280,
        per_kb_of_memory=19.3, step_latency=317, warp_products=77800, warp_loads=31.8,
        tile_latency=5.58, warp_stores=48.3, cluster_step=30, fix_up=1110, per_kb_of_partials=711,
        per_part=57, copy=1900, per_kb_copied=70, straddling=1.76, zeros=2, single_values=2.21,
        pairs=1, straddled=0.0655, narrow=1, ragged=0.689, odd_width=0.5, multicast=1, stream_k=1,
        idle_help=0.00903, overlap=1, latency_overlap=3.64, memory_overlap=1.79,
    ),
}
# fmt: on


class Work(NamedTuple):
    """What a choice asks of the GPU. Sizes are in KB."""

    # One step of one block:
    products: float  # millions
    factors: float  # thousands, like the next
    along_k: float
    loaded: float
    straddling: float  # of those loaded
    zeros: float  # beside those, in a tile at the edge
    multicast: float  # that its partners load for it
    # One warp:
    warp_products: float  # millions, in one step
    warp_loaded: float
    warp_values: float  # thousands, of C
    # The busiest SM:
    steps: float
    serial_steps: float  # that follow each other, with as many blocks at once as fit
    serial_tiles: float
    stored: float
    # The average SM:
    busy_share: float  # of the busiest one's steps
    at_work: float  # 1, unless some SMs get no work tile
    memory: float
    straddled: float  # of A and B
    narrow: float  # of A and B, counted in full where a tile's rows have 64 bytes
    partials: float
    copied: float
    # The whole product:
    parts: float  # of a split tile, or 0
    stream_share: float  # of the steps
    copies: float
    ragged: float  # 1 or 0, like the rest
    single_values: float
    pairs: float
    odd_width: float
    clustered: float


def nanoseconds(work: Work, costs: Costs) -> float:
    def longer(one: float, other: float, overlap: float) -> float:
        return (one**overlap + other**overlap) ** (1 / overlap)

    narrow_loads = 1 + work.single_values * costs.single_values + work.pairs * costs.pairs
    loaded = work.loaded * narrow_loads + work.straddling * costs.straddling
    arriving = loaded + work.multicast * costs.multicast + work.zeros * costs.zeros
    loading = arriving * costs.per_kb_loaded + loaded * work.at_work * costs.per_kb_contended
    computing = work.products * costs.per_million_products
    computing += work.factors * costs.per_thousand_factors
    computing += work.along_k * costs.per_thousand_along_k
    steps = work.steps * work.busy_share**costs.idle_help * (1 + work.stream_share * costs.stream_k)
    working = steps * longer(computing, loading, costs.overlap)

    # With few warps on an SM, nothing hides what each of them does in turn.
    narrow_stores = 1 + work.ragged * costs.ragged + work.odd_width * costs.odd_width
    step = costs.step_latency + work.clustered * costs.cluster_step
    step += work.warp_products * costs.warp_products
    step += work.warp_loaded * costs.warp_loads * narrow_loads
    tile = costs.tile_latency + work.warp_values * costs.warp_stores * narrow_stores
    waiting = work.serial_steps * step + work.serial_tiles * tile
    storing = work.stored * costs.per_kb_stored * narrow_stores
    busiest = longer(working, waiting, costs.latency_overlap) + storing

    memory = work.memory + work.straddled * costs.straddled + work.narrow * costs.narrow
    product = longer(busiest, memory * costs.per_kb_of_memory, costs.memory_overlap)
    fix_up = (work.parts > 0) * costs.fix_up + work.parts * costs.per_part
    fix_up += work.partials * costs.per_kb_of_partials
    copies = work.copies * costs.copy + work.copied * costs.per_kb_copied
    return costs.launch + copies + product + fix_up


def work_of(gpu: Gpu, product: Product, tiling: Tiling, schedule: Schedule) -> Work:
    a, b, _, _, m, n, k = product
    kb, sms = product.dtype.itemsize / 1000, gpu.multiprocessors
    rows, columns = min(tiling.m, m), min(tiling.n, n)
    on_hopper = isinstance(tiling, Hopper)
    if on_hopper and not b.transposed:  # TMA loads whole panels
        columns = round_up(columns, BOX_COLUMNS)
    height, width = tiling.work_tile
    # Blocks side by side share the loading of A, and those one above another that of B.
    from_a = rows * tiling.k * kb * tiling.n / width
    from_b = columns * tiling.k * kb * tiling.m / height

    workers, at_once = tiling.workers(gpu), tiling.min_blocks
    places = workers // at_once  # SMs, or clusters of them
    whole, shares = ceil_div(schedule.whole_tiles, places), ceil_div(schedule.shares, places)
    tile_steps, share = ceil_div(k, tiling.k), schedule.share
    steps = whole * tile_steps + shares * share
    all_steps = (schedule.whole_tiles + schedule.split_tiles) * tile_steps
    stream_share = schedule.is_stream_k * share / steps
    copies = [x for x in (a, b) if x.rows < tiling.needs]
    sides = (a, tiling.m, not a.transposed), (b, tiling.n, b.transposed)
    narrow = sum(x.nbytes / (tiling.k if k_in_rows else side) for x, side, k_in_rows in sides)
    zeros = a.transposed * (-m % BOX_COLUMNS) + (not b.transposed) * (-n % BOX_COLUMNS)
    pairs = isinstance(tiling, TensorCores) and tiling.pairs
    return Work(
        products=tiling.m * tiling.n * tiling.k / 1e6,
        factors=tiling.factors / 1e3,
        along_k=sum(side for x, side, k_in_rows in sides if k_in_rows) * tiling.k / 1e3,
        loaded=from_a + from_b,
        straddling=from_a * _straddles(a, tiling) + from_b * _straddles(b, tiling),
        zeros=on_hopper * zeros * tiling.k * kb,
        multicast=(rows + columns) * tiling.k * kb - from_a - from_b,
        warp_products=tiling.m * tiling.n * tiling.k / 1e6 / tiling.warps,
        warp_loaded=(tiling.m + tiling.n) * tiling.k * kb / tiling.warps,
        warp_values=tiling.m * tiling.n / 1e3 / tiling.warps,
        steps=steps,
        serial_steps=ceil_div(whole, at_once) * tile_steps + ceil_div(shares, at_once) * share,
        serial_tiles=ceil_div(whole, at_once) + ceil_div(shares, at_once) + schedule.is_stream_k,
        stored=(whole * kb + (shares + schedule.is_stream_k) * 0.004) * tiling.m * tiling.n,
        busy_share=all_steps / (places * steps),
        at_work=min(1, (schedule.whole_tiles + schedule.shares) / places),
        straddled=sum(x.nbytes for x in (a, b) if _straddles(x, tiling)) / 1000 / sms,
        narrow=narrow * 64 / 1e6 / kb / sms,
        memory=((a.nbytes + b.nbytes) / 1000 + product.matrices * m * n * kb) / sms,
        partials=schedule.shares * min(height, m) * min(width, n) * 0.004 / sms,
        copied=sum(x.nbytes for x in copies) / 1000 / sms,
        parts=schedule.parts if schedule.split_tiles else 0,
        stream_share=stream_share,
        copies=len(copies),
        ragged=n * product.dtype.itemsize % VECTOR_BYTES != 0 and schedule.whole_tiles > 0,
        single_values=not tiling.aligned and not pairs,
        pairs=pairs,
        odd_width=on_hopper and tiling.n % BOX_COLUMNS != 0 and schedule.whole_tiles > 0,
        clustered=height * width > tiling.m * tiling.n,
    )


def _straddles(x: Operand, tiling: Tiling) -> bool:
    """A copy's long rows start at cache lines."""
    return x.rows >= tiling.needs and x.strides[-1] * x.tensor.itemsize % LINE_BYTES != 0
