"""Tells an answer whose threads repeat one another's work from one with a harmless extra write.

Both write equal values to one place. After a reduction, a whole block may store the one result
that it holds; spare threads may clamp their index, and store the last element again. Neither
does the work twice. Threads that each loop over the array read it all, and write it all.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from warpwise.emulator import AccessLog

_CROWD = 4  # threads at one element
_HANDFUL = 4  # results that a thread may store on behalf of its warp or its block
_FEWEST_ELEMENTS = 32  # in fewer, most could lie on the edge that spare threads clamp to


@dataclass(frozen=True)
class _Visits:
    """How a launch's threads load from one array, or store to it."""

    array: str
    elements: int
    threads_per_element: int  # the median
    elements_per_thread: float


def repeated_work(log: AccessLog) -> str | None:
    """A description, if many threads each read the main input and write the same long output."""
    inputs = list(_visits(log, "load"))
    if not inputs or max(inputs, key=lambda each: each.elements).threads_per_element < _CROWD:
        return None
    for output in _visits(log, "store"):
        if (
            output.elements >= _FEWEST_ELEMENTS
            and output.threads_per_element >= _CROWD
            and output.elements_per_thread > _HANDFUL
        ):
            return (
                f"a typical element of {output.array} is computed and written by "
                f"{output.threads_per_element:,} threads, where one is enough. Every thread runs "
                "the whole kernel. To share a loop out, start it at the thread's own index, and "
                "step by the number of threads that share it."
            )
    return None


def _visits(log: AccessLog, kind: str) -> Iterator[_Visits]:
    block_size = int(np.prod(log.block))
    by_array = defaultdict(list)
    for access in log.records:
        if access.space == "global" and access.kind == kind:
            threads = access.blocks.astype(np.int64) * block_size + access.threads
            by_array[access.array].append(threads << 32 | access.offsets)
    for array, pairs in by_array.items():
        threads, offsets = np.divmod(np.unique(np.concatenate(pairs)), 1 << 32)
        _, visitors = np.unique(offsets, return_counts=True)
        yield _Visits(
            array, visitors.size, int(np.median(visitors)), threads.size / np.unique(threads).size
        )
