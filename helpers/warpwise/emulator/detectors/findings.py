"""Writes a message for each fault, and keeps one for each bug."""

from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

from warpwise.emulator.detectors.wording import VERBS, element_name, extent, others, thread_name
from warpwise.emulator.instructions.barrier import Barrier
from warpwise.emulator.instructions.warp import Collective
from warpwise.emulator.machine.group import Group, Site
from warpwise.emulator.machine.lanes import Lanes
from warpwise.emulator.machine.regions import Region
from warpwise.emulator.machine.request import Operation
from warpwise.emulator.ptx.flow import Block
from warpwise.emulator.report import (
    AccessKind,
    ArrayLayout,
    Dim3,
    Fault,
    Participant,
    SourceLine,
)
from warpwise.emulator.traffic import WARP
from warpwise.emulator.values import Value

if TYPE_CHECKING:
    from warpwise.emulator.launch import Launch
    from warpwise.emulator.machine.batch import Batch

_WARNINGS = ("same-value-write", "float64")
# A tracked kernel runs on after a bad access, to find the rest, but not for ever.
_MOST_BAD_ACCESSES = 1000
_REACH_THE_BARRIER = (
    "Every thread of a block must reach the same barrier: move it out of the branch or loop, "
    "and guard only the work around it."
)
_NAME_THE_LANES = (
    "A mask must name exactly the lanes that take part: let the whole warp run the call, "
    "with a neutral value in the lanes that have no work."
)


class Halt(Exception):
    """The launch cannot go on after this fault."""


def _dim3(index: int, extents: Dim3) -> Dim3:
    return index % extents[0], index // extents[0] % extents[1], index // (extents[0] * extents[1])


class Findings:
    def __init__(self, launch: "Launch") -> None:
        self.launch = launch
        self._found: dict[tuple[str, tuple[SourceLine, ...]], Fault] = {}
        self._bad_accesses = 0

    def results(self) -> tuple[list[Fault], list[Fault]]:
        """The faults and the warnings, less those that only echo a race."""
        races = [fault for fault in self._found.values() if fault.kind == "race"]

        def echoes_a_race(fault: Fault) -> bool:
            return fault.kind in ("uninitialized", "same-value-write") and any(
                race.array and fault.array and race.array.name == fault.array.name
                and set(fault.locations) <= set(race.locations)
                for race in races
            )  # fmt: skip

        kept = [fault for fault in self._found.values() if not echoes_a_race(fault)]
        faults = [fault for fault in kept if fault.kind not in _WARNINGS]
        return faults, [fault for fault in kept if fault.kind in _WARNINGS]

    def is_repeat(self, kind: str, sites: list[Site], count: int) -> bool:
        """Whether this bug is known already, in which case it is only counted."""
        key = (kind, tuple(sorted({self.launch.locator.line(site) for site in sites})))
        if known := self._found.get(key):
            self._found[key] = replace(known, occurrences=known.occurrences + count)
        return known is not None

    def add(
        self,
        kind: str,
        summary: str,
        fix: str,
        participants: list[Participant],
        count: int = 1,
        array: ArrayLayout | None = None,
        index: int | None = None,
    ) -> None:
        locations = tuple(sorted({each.location for each in participants}))
        summary = summary[0].upper() + summary[1:]
        fault = Fault(kind, summary, fix, locations, tuple(participants), array, index, count)
        self._found.setdefault((kind, locations), fault)

    def participant(self, site: Site, thread: int, kind: AccessKind | None = None) -> Participant:
        """`thread` counts through the whole grid, with each block padded to whole warps."""
        launch = self.launch
        block, column = divmod(thread, launch.columns)
        line = launch.locator.line(site)
        return Participant(_dim3(block, launch.grid), _dim3(column, launch.block), kind, line)

    def name(self, who: Participant) -> str:
        return thread_name(who, self.launch.grid, self.launch.block)

    def element(self, region: Region, address: int) -> tuple[ArrayLayout, int]:
        array = self.launch.space.layout(region)
        return array, (address - array.address) // max(array.itemsize, 1)

    def _first(
        self, batch: "Batch", site: Site, lanes: Lanes, kind: AccessKind | None = None
    ) -> Participant:
        return self.participant(site, batch.first_block * self.launch.columns + lanes.first, kind)

    # Memory

    def stray_access(
        self,
        batch: "Batch",
        site: Site,
        operation: Operation,
        lanes: Lanes,
        addresses: Value,
        region: Region | None,
    ) -> None:
        if not self.is_repeat("out-of-bounds", [site], lanes.count):
            who, address = (
                self._first(batch, site, lanes, operation.kind),
                int(lanes.first_of(addresses)),
            )
            action = f"{self.name(who)} {VERBS[operation.kind]}"
            array = index = None
            if region is None:
                summary, fix = self._wild_address(action, operation, address)
            else:
                array, index = self.element(region, address)
                if operation.width > array.itemsize:
                    action += f" {operation.width} bytes from" if operation.kind == "load" else ""
                    action += f" {operation.width} bytes to" if operation.kind != "load" else ""
                summary = f"{action} {element_name(array, index)}, but {extent(array)}"
                fix = _cure_for_overrun(region, index)
            self.add(
                "out-of-bounds",
                summary + others(lanes.count),
                fix,
                [who],
                lanes.count,
                array,
                index,
            )
        self._after_bad_access()

    def _wild_address(self, action: str, operation: Operation, address: int) -> tuple[str, str]:
        if region := self.launch.space.find(address):
            allowed = (
                f"{operation.space} memory" if operation.space else "memory that it can change"
            )
            return (
                f"{action} {region.name}, which is in {region.space} memory, not in {allowed}",
                "Check which array the pointer points to.",
            )
        what = "a null pointer" if 0 <= address < 1 << 24 else "an address in no array"
        return (
            f"{action} through {what} ({address % 2**64:#x})",
            "Check that the pointer was set, and that its index is initialized and does not overflow.",
        )

    def misaligned(
        self,
        batch: "Batch",
        site: Site,
        operation: Operation,
        lanes: Lanes,
        addresses: Value,
        region: Region,
    ) -> None:
        if not self.is_repeat("misaligned", [site], lanes.count):
            who, address = (
                self._first(batch, site, lanes, operation.kind),
                int(lanes.first_of(addresses)),
            )
            (array, index), width = self.element(region, address), operation.width
            summary = (
                f"{self.name(who)} {VERBS[operation.kind]} {width} bytes at "
                f"{element_name(array, index)}, whose address is {address % width} past a "
                f"multiple of {width}{others(lanes.count)}"
            )
            fix = (
                f"An access of {width} bytes needs an address that {width} divides: check the "
                "pointer and the length of a row, and use narrower accesses where it does not."
            )
            self.add("misaligned", summary, fix, [who], lanes.count, array, index)
        self._after_bad_access()

    def _after_bad_access(self) -> None:
        self._bad_accesses += 1
        if not self.launch.tracking or self._bad_accesses > _MOST_BAD_ACCESSES:
            raise Halt

    def unwritten_read(
        self, site: Site, thread: int, count: int, region: Region, address: int
    ) -> None:
        # After a store has gone astray, its target being unwritten is no news.
        if not self._bad_accesses and not self.is_repeat("uninitialized", [site], count):
            who, (array, index) = (
                self.participant(site, thread, "load"),
                self.element(region, address),
            )
            summary = (
                f"{self.name(who)} reads {element_name(array, index)}, which nothing has written"
            )
            fix = (
                "Shared memory starts as garbage: write every element that is read (a neutral "
                "value past the edge of the data), then pass a barrier."
            )
            self.add("uninitialized", summary + others(count), fix, [who], count, array, index)

    def unset_variable(self, batch: "Batch", site: Site, lanes: Lanes) -> None:
        if not self._bad_accesses and not self.is_repeat("uninitialized", [site], lanes.count):
            who = self._first(batch, site, lanes)
            summary = f"{self.name(who)} computes with a variable that has no value yet"
            fix = "Give the variable a value where it is declared, as in `float sum = 0.0f;`."
            self.add("uninitialized", summary + others(lanes.count), fix, [who], lanes.count)

    # Barriers and warps

    def skipped_barrier(
        self, batch: "Batch", barrier: Site, waiting: Lanes, later: Site, skipping: Lanes
    ) -> NoReturn:
        waiter = self._first(batch, barrier, _in_block_of(waiting, skipping))
        skipper = self._first(batch, later, skipping)
        summary = (
            f"{self.name(waiter)} waits at the barrier on line {waiter.location.number}, but "
            f"{self.name(skipper)} goes round it and on to line {skipper.location.number}."
        )
        self.add("divergent-barrier", summary, _REACH_THE_BARRIER, [waiter, skipper])
        raise Halt

    def deadlock(self, batch: "Batch", stuck: list[tuple[Group, Barrier | Collective]]) -> NoReturn:
        # A warp that waits for its own lanes is the cause, if there is one; barriers wait for it.
        group, meeting = min(stuck, key=lambda pair: isinstance(pair[1], Barrier))
        waiter = self._first(batch, group.site(meeting.instruction), group.lanes)
        is_barrier = isinstance(meeting, Barrier)
        what = "at the barrier" if is_barrier else "for the lanes of its mask"
        summary = f"{self.name(waiter)} waits {what} on line {waiter.location.number}"
        participants = [waiter]
        for other, its_meeting in stuck:
            if other is not group and (lanes := _in_block_of(other.lanes, group.lanes)).count:
                participants.append(self._first(batch, other.site(its_meeting.instruction), lanes))
                there = participants[-1]
                summary += f", while {self.name(there)} waits on line {there.location.number}"
                break
        fix = _REACH_THE_BARRIER if is_barrier else _NAME_THE_LANES
        self.add("divergent-barrier", summary + ", for ever.", fix, participants)
        raise Halt

    def not_in_mask(self, batch: "Batch", site: Site, lanes: Lanes, members: Value) -> NoReturn:
        who, mask = self._first(batch, site, lanes), int(lanes.first_of(members)) % 2**32
        summary = f"{self.name(who)} is lane {lanes.first % WARP}, which its mask {mask:#010x} leaves out."
        self.add("divergent-barrier", summary, _NAME_THE_LANES, [who], lanes.count)
        raise Halt

    def absent_source(
        self, batch: "Batch", site: Site, lanes: Lanes, source: Value, members: Value
    ) -> None:
        if not self.is_repeat("divergent-barrier", [site], lanes.count):
            who, mask = self._first(batch, site, lanes), int(lanes.first_of(members)) % 2**32
            summary = (
                f"{self.name(who)} shuffles from lane {lanes.first_of(source)}, which the mask "
                f"{mask:#010x} names but which does not take part{others(lanes.count)}"
            )
            self.add("divergent-barrier", summary, _NAME_THE_LANES, [who], lanes.count)

    def partial_warp(self, batch: "Batch", site: Site, lanes: Lanes) -> NoReturn:
        who = self._first(batch, site, lanes.where(lanes.own_warp_bits != -1))
        summary = f"{self.name(who)} runs {site.instruction.opcode} without the whole of its warp."
        fix = "All 32 lanes must run it together: guard the loads and stores, not the instruction."
        self.add("divergent-barrier", summary, fix, [who])
        raise Halt

    def needless_float64(self, sites: list[Site], flops: int) -> None:
        lines = tuple(sorted({self.launch.locator.line(site) for site in sites}))
        summary = (
            f"The kernel does {flops:,} operations in float64, yet none of its arrays holds one."
        )
        fix = (
            "Most GPUs are far slower in float64: wrap constants and scalars, as in `float32(0.5)`."
            if lines[0].file.endswith(".py")
            else "Most GPUs are far slower in float64: write 0.5f for 0.5, and expf for exp."
        )
        self._found["float64", lines] = Fault("float64", summary, fix, lines)

    # The end of a kernel

    def failed_assert(self, batch: "Batch", site: Site, lanes: Lanes, condition: str) -> NoReturn:
        who = self._first(batch, site, lanes)
        summary = f"`{condition}` is false in {self.name(who)}{others(lanes.count)}"
        fix = "Check the launch's arguments, and the values that this thread computes."
        self.add("assert", summary, fix, [who], lanes.count)
        raise Halt

    def trapped(self, batch: "Batch", site: Site, lanes: Lanes) -> NoReturn:
        who = self._first(batch, site, lanes)
        fix = "Look at the test that leads here; a grid-wide sync traps unless the launch is cooperative."
        self.add("assert", f"{self.name(who)} traps{others(lanes.count)}", fix, [who], lanes.count)
        raise Halt

    def endless_loop(self, batch: "Batch", group: Group, latch: Block, trips: int) -> NoReturn:
        context = group.frames[-1].context
        loop = context.routine.blocks[latch.successors[0].rank : latch.rank]
        exits = [each for each in loop if any(next_.rank > latch.rank for next_ in each.successors)]
        instructions = [each for block in exits or loop for each in block.all_instructions()]
        who = self._first(batch, Site(instructions[-1], context), group.lanes)
        summary = (
            f"{self.name(who)} is still in this loop after {trips:,} rounds and "
            f"{group.steps:,} steps."
        )
        fix = (
            "It waits for a value that no running thread writes: blocks that wait for each other "
            "need a cooperative launch, and every one of them must arrive."
            if group.has_polled
            else "Check that the loop's variable moves towards its end; if the loop is only long, "
            "set WARPWISE_MAX_STEPS to the steps that a thread may take."
        )
        self.add("no-progress", summary, fix, [who], group.lanes.count)
        raise Halt

    def endless_recursion(self, batch: "Batch", site: Site, lanes: Lanes) -> NoReturn:
        who = self._first(batch, site, lanes)
        summary = f"{self.name(who)} is {len(site.context.calls)} calls deep."
        self.add("no-progress", summary, "Check that the recursion has a case that ends it.", [who])
        raise Halt


def _in_block_of(lanes: Lanes, example: Lanes) -> Lanes:
    """Those of the lanes that are in the same block as the first of `example`."""
    return lanes.where(lanes.table.row == example.first // lanes.table.columns)


def _cure_for_overrun(region: Region, index: int) -> str:
    if index < 0:
        return "Check the index against 0 too: subtracting from it can take it before the start."
    if region.is_dynamic:
        return "Pass enough bytes of shared memory in the launch: [grid, block, shared_bytes]."
    if region.pointer:
        return (
            "A grid usually has more threads than elements: guard the access, as in `if (i < n)`."
        )
    return "Check the index against the size that the array is declared with."
