"""Which kernel, tiles and schedule a product gets: the candidates, ranked by the cost model."""

from typing import NamedTuple

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div
from warpwise.ops.matmul.costs import nanoseconds, work_of
from warpwise.ops.matmul.fitted import COSTS
from warpwise.ops.matmul.operands import Product
from warpwise.ops.matmul.schedule import Schedule, schedules
from warpwise.ops.matmul.tile_sizes import hopper_tilings, portable_tilings
from warpwise.ops.matmul.tilings import Hopper, Tiling

MOST_BLOCKS = 2**31 - 1
_TIMED_TILINGS, _TIMED_SCHEDULES = 8, 3  # each tiling is one more kernel to compile


class Choice(NamedTuple):
    tiling: Tiling
    schedule: Schedule


def candidates(gpu: Gpu, product: Product, on_hopper: bool | None) -> list[Choice]:
    """`on_hopper` is the choice that `hopper.use` describes."""
    tilings = [] if on_hopper is False else hopper_tilings(gpu, product)
    if not (on_hopper and tilings):
        tilings += portable_tilings(gpu, product)
    choices = []
    for tiling in tilings:
        down, across = tiling.grid(product)
        tiles, steps = product.matrices * down * across, ceil_div(product.k, tiling.k)
        ways = schedules(tiles, steps, tiling.workers(gpu), persistent=isinstance(tiling, Hopper))
        choices += [Choice(tiling, x) for x in ways if x.whole_tiles + x.shares <= MOST_BLOCKS]
    return choices


def ranked(gpu: Gpu, product: Product, on_hopper: bool | None) -> list[Choice]:
    """The candidates, with the one that should be fastest first."""

    def time(choice: Choice) -> float:
        return nanoseconds(work_of(gpu, product, *choice), COSTS[choice.tiling.variant])

    return sorted(candidates(gpu, product, on_hopper), key=time)


def worth_timing(choices: list[Choice]) -> list[Choice]:
    """For the autotuner: the first few schedules of the first few tilings."""
    by_tiling: dict[Tiling, list[Choice]] = {}
    for choice in choices:
        by_tiling.setdefault(choice.tiling, []).append(choice)
    first = list(by_tiling.values())[:_TIMED_TILINGS]
    return [choice for some in first for choice in some[:_TIMED_SCHEDULES]]
