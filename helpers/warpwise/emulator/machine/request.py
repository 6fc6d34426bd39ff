"""One execution of a memory instruction, by many threads, on one array."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from warpwise.emulator.machine.lanes import Lanes
from warpwise.emulator.machine.regions import Region
from warpwise.emulator.ptx.syntax import Instruction
from warpwise.emulator.report import AccessKind
from warpwise.emulator.values import Value


class Strength(IntEnum):
    PLAIN = 0
    VOLATILE = 1
    ATOMIC = 2  # also relaxed, acquire and release accesses, and a volatile load that polls


@dataclass(eq=False, slots=True)
class Operation:
    """What a memory instruction does, wherever it is pointed."""

    instruction: Instruction
    kind: AccessKind
    space: str | None  # None for a generic address
    offset: int  # added to the address register
    dtype: np.dtype
    count: int = 1  # elements in a vector
    strength: Strength = Strength.PLAIN
    release_scope: str | None = None  # set if it fences what came before it
    is_observed: bool = True  # False for an atomic whose result nothing reads
    is_async: bool = False
    is_speculative: bool = False  # a load that the compiler may have moved out of its `if`
    itemsize: int = 0  # of the array's elements, where `dtype` only carries them
    width: int = 0

    def __post_init__(self) -> None:
        self.width = self.dtype.itemsize * self.count
        self.itemsize = self.itemsize or self.dtype.itemsize


class Pattern:
    """How lanes spread over memory, wherever they start. Unrolled loops use one many times."""

    def __init__(self, lanes: Lanes, distances: Value) -> None:
        self.low = self.high = self.bits = 0
        if distances.ndim:
            if not lanes.is_everybody:
                distances = distances * _entries_in_use(lanes, distances)
            self.low, self.high = int(distances.min()), int(distances.max())
            self.bits = int(np.bitwise_or.reduce(distances, axis=None))
        # From the first lane's address. Other threads stay between low and high too.
        self.distances = distances if self.bits else np.int64(0)
        self.costs: dict[tuple, int] = {}  # sectors and bank conflicts


def _entries_in_use(lanes: Lanes, value: np.ndarray) -> Value:
    mask = lanes.mask
    for axis in (0, 1):
        if value.shape[axis] < mask.shape[axis]:
            mask = mask.any(axis=axis, keepdims=True)
    return mask


class Request:
    def __init__(
        self, region: Region, lanes: Lanes, width: int, first: int, pattern: Pattern
    ) -> None:
        self.region, self.lanes, self.width, self.pattern = region, lanes, width, pattern
        self.first = first  # like the offsets, low and high, in bytes from the array's start
        self.offsets: Value = pattern.distances + first
        self.low, self.high = first + pattern.low, first + pattern.high + width
        self.items: Value = self.offsets >> width.bit_length() - 1
        self.is_initialized = False  # it is known that all its bytes have been written
        self.is_scattered = False  # it is known that no two of its lanes share a byte

    @cached_property
    def positions(self) -> np.ndarray:
        """For each of the lanes, where its first byte is in the region's data."""
        offsets = self.lanes.pick(self.offsets)
        return offsets + self.lanes.rows * self.region.pitch if self.region.pitch else offsets

    @cached_property
    def flat_items(self) -> np.ndarray:
        return self.positions >> self.width.bit_length() - 1

    def read(self) -> Value:
        view, items = self.region.view(self.width), self.items
        if self.region.space != "shared":
            return view.take(items)
        blocks = self.lanes.table.shape[0]
        copies = view.reshape(blocks, -1)
        if items.ndim == 0:
            return copies[:, items, None].copy() if blocks > 1 else copies[0, items]
        if items.shape[0] == 1:
            return copies.take(items[0], axis=1)
        return view.take(items + np.arange(0, view.size, copies.shape[1])[:, None])

    def write(self, entries: np.ndarray) -> None:
        """Stores one item for each of the lanes. Of several for one place, the last stays."""
        self.region.view(self.width)[self.flat_items] = entries
