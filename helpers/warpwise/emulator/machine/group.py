"""Threads that are at the same instruction, with the registers and stack that they carry.

A group computes every value for the whole batch and ignores the entries of other threads, so
arithmetic needs no masks. Splitting copies references; merging picks among the values that differ.
"""

from dataclasses import dataclass, field

from warpwise.emulator.machine.batch import Batch
from warpwise.emulator.machine.lanes import Lanes
from warpwise.emulator.machine.threads import Threads
from warpwise.emulator.values import select


@dataclass(eq=False, slots=True)
class Group(Threads):
    """Instructions reach memory, barriers and detectors through the group's batch."""

    batch: Batch = field(kw_only=True)

    def split_off(self, lanes: Lanes) -> "Group":
        """Moves some of the threads to a new group."""
        frames = [frame.copy() for frame in self.frames]
        self.lanes -= lanes
        return Group(lanes, frames, self.steps, self.lag, self.has_polled, batch=self.batch)

    def absorb(self, other: "Group") -> None:
        mask = self.lanes.mask
        for ours, theirs in zip(self.frames, other.frames, strict=True):
            is_caller = ours is not self.frames[-1]
            ours.absorb(mask, theirs, (ours.block.successors[0] if is_caller else ours.block).live)
        steps = max(self.steps, other.steps)
        if self.batch.observer:
            self.lag = select(
                mask, self.lag + (self.steps - steps), other.lag + (other.steps - steps)
            )
        self.steps = steps
        self.has_polled |= other.has_polled
        self.lanes |= other.lanes
