"""The cost model: how long a product should take with one tiling and one schedule.

It has the same few terms for every kernel, and fitted.py has each kernel's constants for them.
"""

from typing import NamedTuple

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.jit.tensor_maps import BOX_COLUMNS
from warpwise.ops.common.limits import LINE_BYTES, SECTOR_BYTES, VECTOR_BYTES
from warpwise.ops.matmul.operands import Operand, Product
from warpwise.ops.matmul.schedule import Schedule
from warpwise.ops.matmul.tilings import Hopper, Tiling


class Costs(NamedTuple):
    """In nanoseconds, up to `per_kb_copied`; the rest are ratios."""

    launch: float
    per_million_products: float  # multiply-adds, on one SM
    per_thousand_factors: float  # that a step's warps read
    per_thousand_along_k: float  # values of a step whose rows, as stored, run along k
    per_kb_loaded: float  # by one SM, from the L2 cache
    per_kb_contended: float  # what that takes longer with all SMs at work
    per_kb_stored: float
    per_kb_stored_contended: float  # likewise
    per_kb_first: float  # of the first step, whose loads nothing hides
    per_kb_of_memory: float  # of an SM's share of A, B and C, with all SMs at work
    step_latency: float  # the least that a step can take
    round_trip: float  # and longer by that of a load, divided among the stages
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
    split_loads: float  # and where they do not even start at sectors
    zeros: float  # and for the zeros with which TMA fills up a row
    straddled: float  # what reading memory costs more where rows do not start at cache lines
    narrow: float  # what reading memory costs more in pieces of 64 bytes
    ragged: float  # what stores cost more where the rows of C are not whole vectors
    split_sectors: float  # or not whole sectors
    swapped: float  # and where the Hopper kernel transposes its tile
    odd_width: float  # or its tile is not whole panels
    multicast: float  # what it costs a block that its partners load parts of a slice
    unshared: float  # what loads contend more where blocks read different parts of k
    few_readers: float  # what reading memory costs more when some SMs are idle
    stream_k: float  # what the L2 cache misses more when the blocks are out of step
    idle_help: float  # how much of the idle SMs' time comes back, as power and bandwidth
    overlap: float  # 1 if two limits add up, and more the nearer the time is to the larger alone
    latency_overlap: float  # the same for an SM's work and its latencies
    memory_overlap: float  # and for those two and the memory


class Work(NamedTuple):
    """What a choice asks of the GPU. Sizes are in KB."""

    # One step of one block:
    products: float  # millions
    factors: float  # thousands, like the next
    along_k: float
    loaded: float
    straddling: float  # of those loaded, like the next
    split_loads: float
    zeros: float  # beside those, in a tile at the edge
    multicast: float  # that its partners load for it
    depth: float  # the steps that load at once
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
    split_share: float  # of the steps, like the next
    stream_share: float
    copies: float
    ragged: float  # 1 or 0, like the rest
    split_sectors: float
    swapped: float
    odd_width: float
    clustered: float


def nanoseconds(work: Work, costs: Costs) -> float:
    def longer(one: float, other: float, overlap: float) -> float:
        both = one + other
        return both * ((one / both) ** overlap + (other / both) ** overlap) ** (1 / overlap)

    loaded = work.loaded + work.straddling * costs.straddling
    loaded += work.split_loads * costs.split_loads
    arriving = loaded + work.multicast * costs.multicast + work.zeros * costs.zeros
    crowding = work.at_work * (1 + work.split_share * costs.unshared)
    loading = arriving * costs.per_kb_loaded + loaded * crowding * costs.per_kb_contended
    computing = work.products * costs.per_million_products
    computing += work.factors * costs.per_thousand_factors
    computing += work.along_k * costs.per_thousand_along_k
    steps = work.steps * work.busy_share**costs.idle_help * (1 + work.stream_share * costs.stream_k)
    working = steps * longer(computing, loading, costs.overlap)

    # With few warps on an SM, nothing hides what each of them does in turn.
    narrow_stores = 1 + work.ragged * costs.ragged + work.odd_width * costs.odd_width
    narrow_stores += work.swapped * costs.swapped
    step = costs.step_latency + costs.round_trip / work.depth + work.clustered * costs.cluster_step
    step += work.warp_products * costs.warp_products
    step += work.warp_loaded * costs.warp_loads
    tile = costs.tile_latency + work.warp_values * costs.warp_stores * narrow_stores
    waiting = work.serial_steps * step + work.serial_tiles * tile
    storing = work.stored * costs.per_kb_stored * narrow_stores
    contended = work.at_work * (1 + work.split_sectors * costs.split_sectors)
    storing += work.stored * costs.per_kb_stored_contended * contended
    busiest = longer(working, waiting, costs.latency_overlap) + storing

    memory = work.memory + work.straddled * costs.straddled + work.narrow * costs.narrow
    memory *= 1 + (1 / work.at_work - 1) * costs.few_readers
    product = longer(busiest, memory * costs.per_kb_of_memory, costs.memory_overlap)
    fix_up = (work.parts > 0) * costs.fix_up + work.parts * costs.per_part
    fix_up += work.partials * costs.per_kb_of_partials
    copies = work.copies * costs.copy + work.copied * costs.per_kb_copied
    return costs.launch + copies + arriving * costs.per_kb_first + product + fix_up


def work_of(gpu: Gpu, product: Product, tiling: Tiling, schedule: Schedule) -> Work:
    a, b, _, _, m, n, k = product
    kb, sms = product.dtype.itemsize / 1000, gpu.multiprocessors
    rows, columns = min(tiling.m, m), min(tiling.n, n)
    on_hopper = isinstance(tiling, Hopper)
    if on_hopper and not b.transposed:  # TMA loads whole panels
        columns = round_up(columns, BOX_COLUMNS)
    if on_hopper and a.transposed:
        rows = round_up(rows, BOX_COLUMNS)
    height, width = tiling.work_tile
    # Blocks side by side share the loading of A, and those one above another that of B.
    from_a = rows * tiling.k * kb * tiling.n / width
    from_b = columns * tiling.k * kb * tiling.m / height
    loads = (a, from_a), (b, from_b)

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
    zeros = a.transposed * (-m % BOX_COLUMNS) * tiling.n / width
    zeros += (not b.transposed) * (-n % BOX_COLUMNS) * tiling.m / height
    return Work(
        products=tiling.m * tiling.n * tiling.k / 1e6,
        factors=tiling.factors / 1e3,
        along_k=sum(side for x, side, k_in_rows in sides if k_in_rows) * tiling.k / 1e3,
        loaded=from_a + from_b,
        straddling=sum(loaded for x, loaded in loads if _straddles(x, tiling, LINE_BYTES)),
        split_loads=sum(loaded for x, loaded in loads if _straddles(x, tiling, SECTOR_BYTES)),
        depth=tiling.depth(product),
        zeros=on_hopper * zeros * tiling.k * kb,
        multicast=(rows + columns) * tiling.k * kb - from_a - from_b,
        warp_products=tiling.m * tiling.n * tiling.k / 1e6 / tiling.warps,
        warp_loaded=(tiling.m + tiling.n) * tiling.k * kb / tiling.warps,
        warp_values=tiling.m * tiling.n / 1e3 / tiling.warps,
        steps=steps,
        serial_steps=ceil_div(whole, at_once) * tile_steps + ceil_div(shares, at_once) * share,
        serial_tiles=ceil_div(whole, at_once) + ceil_div(shares, at_once) + schedule.is_stream_k,
        stored=(whole * kb + (shares + schedule.is_stream_k) * 0.004)
        * min(tiling.m, m)
        * min(tiling.n, n),
        busy_share=all_steps / (places * steps),
        at_work=min(1, (schedule.whole_tiles + schedule.shares) / places),
        straddled=sum(x.nbytes for x in (a, b) if _straddles(x, tiling, LINE_BYTES)) / 1000 / sms,
        narrow=narrow * 64 / 1e6 / kb / sms,
        memory=((a.nbytes + b.nbytes) / 1000 + product.matrices * m * n * kb) / sms,
        partials=schedule.shares * min(height, m) * min(width, n) * 0.004 / sms,
        copied=sum(x.nbytes for x in copies) / 1000 / sms,
        parts=schedule.parts if schedule.split_tiles else 0,
        split_share=shares * share / steps,
        stream_share=stream_share,
        copies=len(copies),
        ragged=n * product.dtype.itemsize % VECTOR_BYTES != 0 and schedule.whole_tiles > 0,
        split_sectors=n * product.dtype.itemsize % SECTOR_BYTES != 0 and schedule.whole_tiles > 0,
        swapped=isinstance(tiling, Hopper) and tiling.swapped,
        odd_width=on_hopper and tiling.n % BOX_COLUMNS != 0 and schedule.whole_tiles > 0,
        clustered=height * width > tiling.m * tiling.n,
    )


def _straddles(x: Operand, tiling: Tiling, unit_bytes: int) -> bool:
    """A copy's long rows start at cache lines."""
    return x.rows >= tiling.needs and x.strides[-1] * x.tensor.itemsize % unit_bytes != 0
