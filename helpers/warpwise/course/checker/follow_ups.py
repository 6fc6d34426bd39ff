"""Cases that are chosen after watching an answer's own launches.

No list of small cases can outgrow every fixed grid. But an answer shows how far its grid reaches,
and a case just beyond that costs no more to emulate than the launch that it asked for.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from warpwise.course.spec import Case, FollowUp
from warpwise.jit.config import MAX_THREADS
from warpwise.jit.emulation import TracedLaunch


def beyond_a_fixed_grid(cases: Callable[[int], Sequence[Case]]) -> FollowUp:
    """Gives `cases` a length that an answer's fixed grid can only cover with a loop."""

    def follow_up(launches: Sequence[Sequence[TracedLaunch]]) -> Sequence[Case]:
        reach = _fixed_reach([launch for of_case in launches for launch in of_case])
        return cases(reach + 1) if reach else []

    return follow_up


def _fixed_reach(launches: Sequence[TracedLaunch]) -> int:
    """The most threads along an axis whose several blocks never change in number; 0 if none."""
    shapes = defaultdict(set)
    for launch in launches:
        for axis, shape in enumerate(zip(launch.grid, launch.block, strict=True)):
            shapes[launch.name, axis].add(shape)
    return max(map(_reach_if_fixed, shapes.values()))


def _reach_if_fixed(shapes: set[tuple[int, int]]) -> int:
    blocks, threads = max(shapes)
    if blocks == 1 or any(other != blocks for other, _ in shapes):
        return 0
    # A block that grows with the data in the grid's place can grow only so far.
    return blocks * (threads if len(shapes) == 1 else MAX_THREADS)
