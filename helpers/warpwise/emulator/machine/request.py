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
    itemsize: int = 0  # of the array's elements, where `dtype` only carries them
    width: int = 0

    def __post_init__(self) -> None:
        self.width = self.dtype.itemsize * self.count
        self.itemsize = self.itemsize or self.dtype.itemsize


@dataclass(eq=False)
class Request:
    region: Region
    lanes: Lanes
    width: int
    offsets: Value  # bytes into the array; inside it for every thread, even those not in `lanes`
    low: int  # no thread reaches outside low:high
    high: int
    is_initialized: bool = False  # all its bytes are known to have been written
    is_scattered: bool = False  # it is known that no two of its lanes share a byte
    cost: int | None = None  # sectors or bank conflicts, once counted

    @cached_property
    def items(self) -> Value:
        return self.offsets >> self.width.bit_length() - 1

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
