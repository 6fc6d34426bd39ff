"""Finds races and reads of unwritten shared memory.

A race is two accesses to one place, one of them a write and not both atomic, that nothing orders.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from warpwise.emulator.detectors.ordering import IN_FLIGHT, Order, Timeline, thread_of, time_of
from warpwise.emulator.detectors.race_messages import Clash, Event, report_clash
from warpwise.emulator.detectors.shadow import ALL_BLOCKS, Shadow, Witnesses
from warpwise.emulator.machine.group import Site
from warpwise.emulator.machine.lanes import Lanes
from warpwise.emulator.machine.regions import WIDEST, Region
from warpwise.emulator.machine.request import Operation, Request, Strength
from warpwise.emulator.values import Value

if TYPE_CHECKING:
    from warpwise.emulator.machine.batch import Batch


class History(Timeline):
    """What a launch remembers from one batch to the next."""

    def __init__(self, arguments: list[Region]) -> None:
        super().__init__()
        self.events: dict[int, Event] = {}
        self.shadows: dict[Region, Shadow] = {}
        # For a store whose threads wrote equal values to one place: thread << 32 | cell's byte.
        self.agreeing_writers: dict[int, np.ndarray] = {}
        # Arguments that overlap in the caller's memory share a shadow.
        shadow, origin = Shadow(0), 0
        for region in sorted(arguments, key=lambda each: each.data.ctypes.data):
            address = region.data.ctypes.data
            if address >= origin + shadow.size - 2 * WIDEST:
                shadow, origin = Shadow(0), address - address % WIDEST
            shadow.size = max(shadow.size, address - origin + region.size + 2 * WIDEST)
            shadow.origins[region] = address - origin
            self.shadows[region] = shadow


@dataclass
class _Copy:
    """A cp.async that some of its threads have not yet awaited."""

    event: Event
    request: Request
    group: Value  # how many groups each thread had committed before it
    unawaited: Lanes


class RaceDetector:
    def __init__(self, batch: "Batch", history: History, order: Order) -> None:
        self.findings = batch.launch.findings
        self.history = history
        self.order = order
        self._shared: list[Shadow] = []
        for region in batch.launch.space.shared:
            shadow = history.shadows[region] = Shadow(region.pitch * batch.table.shape[0])
            shadow.origins[region] = region.start % WIDEST
            self._shared.append(shadow)
        self._copies: list[_Copy] = []
        self._committed: Value = np.int64(0)

    def load(self, site: Site, operation: Operation, request: Request) -> None:
        shadow, strength = self._begin(site, operation, request), operation.strength
        is_shared = request.region.pitch > 0
        if strength:
            self.order.communicate(request.lanes, request.positions, shadow.releases, True, False)
        if is_shared and not request.is_initialized:
            self._check_written(site, shadow, request)
        self._check_stores(shadow, request)
        if not strength:
            self._check_witnesses(shadow.updates, request)
        # In shared memory, volatile is no more than the old way to leave out __syncwarp.
        is_atomic = strength is Strength.ATOMIC or (strength and not is_shared)
        (shadow.atomic_reads if is_atomic else shadow.reads).add(request, self.order)

    def store(
        self, site: Site, operation: Operation, request: Request, entries: np.ndarray
    ) -> None:
        shadow, now = self._begin(site, operation, request), self.history.now
        self._check_witnesses(shadow.reads, request)
        if not operation.strength:
            self._check_witnesses(shadow.atomic_reads, request)
            self._check_witnesses(shadow.updates, request)
        self._check_stores(shadow, request, entries)
        cells, threads = shadow.cells(request)
        stamps = self.order.stamps(threads, now + IN_FLIGHT * operation.is_async)
        written = shadow.layer("stores")
        written[cells] = stamps
        if not request.is_scattered and operation.strength is not Strength.ATOMIC:
            self._check_among_writers(shadow, request, entries, written[cells] != stamps)
        self._note_write(shadow, request, cells)
        shadow.stores.add(
            shadow.span(request), request.lanes.block_bits if request.region.pitch else ALL_BLOCKS
        )
        if operation.is_async:
            self._copies.append(
                _Copy(self.history.events[now], request, self._committed, request.lanes)
            )
        if operation.strength:
            self.order.communicate(request.lanes, request.positions, shadow.releases, False, True)

    def update(self, site: Site, operation: Operation, request: Request) -> None:
        shadow, is_observed = self._begin(site, operation, request), operation.is_observed
        self.order.communicate(request.lanes, request.positions, shadow.releases, is_observed, True)
        if request.region.pitch and not request.is_initialized:
            if "exch" not in operation.instruction.modifiers:
                self._check_written(site, shadow, request)
            self._note_write(shadow, request, shadow.cells(request)[0])
        self._check_stores(shadow, request)
        self._check_witnesses(shadow.reads, request)
        (shadow.updates.supersede if is_observed else shadow.updates.add)(request, self.order)

    def sync_blocks(self, lanes: Lanes) -> None:
        self.order.sync_blocks(lanes)
        for shadow in self._shared:
            shadow.forget(lanes.block_bits)
        for copy in self._copies:  # a barrier does not wait for them
            shadow = self.history.shadows[copy.request.region]
            shadow.stores.add(shadow.span(copy.request), copy.unawaited.block_bits)

    def commit_copies(self, lanes: Lanes) -> None:
        self._committed = self._committed + lanes.mask

    def await_copies(self, lanes: Lanes, still_pending: int) -> None:
        """A copy that is awaited becomes a store that its thread makes now."""
        for copy in self._copies:
            done = copy.unawaited.where(lanes.mask & (copy.group < self._committed - still_pending))
            if done.count:
                self.history.now += 1
                self.history.events[self.history.now] = copy.event
                shadow = self.history.shadows[copy.request.region]
                cells, threads = shadow.cells(copy.request)
                written = shadow.layer("stores")
                is_due = written[cells] == self.order.stamps(threads, copy.event.time + IN_FLIGHT)
                if done is not copy.request.lanes:
                    is_due &= done.full_mask.reshape(-1)[threads]
                written[cells[is_due]] = self.order.stamps(threads[is_due], self.history.now)
                copy.unawaited -= done
        self._copies = [copy for copy in self._copies if copy.unawaited.count]

    def _begin(self, site: Site, operation: Operation, request: Request) -> Shadow:
        history = self.history
        if operation.release_scope:
            self.order.fence(request.lanes, operation.release_scope)
        history.now += 1
        history.events[history.now] = Event(history.now, site, operation)
        shadow = history.shadows.get(request.region)
        if shadow is None:
            shadow = history.shadows[request.region] = Shadow(request.region.size)
            shadow.origins[request.region] = 0
        return shadow

    def _note_write(self, shadow: Shadow, request: Request, cells: np.ndarray) -> None:
        if request.region.pitch and not request.is_initialized:
            shadow.layer("initialized", bool)[cells] = True
            request.is_initialized = True

    def _check_written(self, site: Site, shadow: Shadow, request: Request) -> None:
        cells, threads = shadow.cells(request)
        is_written = shadow.layer("initialized", bool)[cells]
        request.is_initialized = bool(is_written.all())
        if not request.is_initialized:
            first = int(is_written.argmin())
            thread, count = int(threads[first]), np.unique(threads[~is_written]).size
            address = _address(shadow, request, int(cells[first]))
            self.findings.unwritten_read(
                site, self.order.first_thread + thread, count, request.region, address
            )

    def _check_witnesses(self, witnesses: Witnesses, request: Request) -> None:
        if witnesses.may_overlap(request, self.order):
            cells, threads = witnesses.shadow.cells(request)
            for stamps in witnesses.stamps(cells):
                if (racing := self.order.unordered(stamps, threads)).size:
                    self._report(request, cells[racing], stamps[racing], threads[racing])

    def _check_stores(
        self, shadow: Shadow, request: Request, entries: np.ndarray | None = None
    ) -> None:
        if not shadow.stores or not shadow.stores.overlaps(shadow.span(request)):
            return
        cells, threads = shadow.cells(request)
        stamps = shadow.layer("stores")[cells]
        racing = self.order.unordered(stamps, threads)
        if not racing.size:
            return
        is_harmless = np.zeros(racing.size, bool)
        if entries is not None:
            old = request.region.view(request.width)[request.flat_items]
            is_harmless = _equal_cells(old, entries, shadow)[racing]
        elif self.history.events[self.history.now].operation.kind == "load":
            # A thread may read back a value that it wrote itself, along with others.
            times = time_of(stamps[racing])
            keys = (
                threads[racing] + self.order.first_thread << 32
                | cells[racing] * shadow.cell_bytes & -WIDEST
            )
            for time in np.unique(times).tolist():
                if time in self.history.agreeing_writers:
                    is_harmless |= (times == time) & np.isin(
                        keys, self.history.agreeing_writers[time]
                    )
            racing, is_harmless = racing[~is_harmless], is_harmless[~is_harmless]
        for same_value in (False, True):
            part = racing[is_harmless == same_value]
            self._report(request, cells[part], stamps[part], threads[part], same_value)

    def _check_among_writers(
        self, shadow: Shadow, request: Request, entries: np.ndarray, is_overwritten: np.ndarray
    ) -> None:
        """Threads that write one place in the same instruction."""
        request.is_scattered = not is_overwritten.any()
        if request.is_scattered:
            return
        cells, threads = shadow.cells(request)
        winners = thread_of(shadow.layer("stores")[cells]) - self.order.first_thread
        kept = entries[
            np.searchsorted(request.lanes.threads, winners[:: cells.size // entries.size])
        ]
        is_equal, now = _equal_cells(kept, entries, shadow), self.history.now
        keys = threads + self.order.first_thread << 32 | cells * shadow.cell_bytes & -WIDEST
        if is_equal.all():
            self.history.agreeing_writers[now] = keys
        for same_value in (False, True):
            part = np.flatnonzero(is_overwritten & (is_equal == same_value))
            self._report(
                request,
                cells[part],
                self.order.stamps(threads[part], now),
                winners[part],
                same_value,
            )

    def _report(
        self,
        request: Request,
        cells: np.ndarray,
        stamps: np.ndarray,
        threads: np.ndarray,
        same_value: bool = False,
    ) -> None:
        """Reports the first clash with each earlier instruction."""
        if not cells.size:
            return
        events, shadow = self.history.events, self.history.shadows[request.region]
        later = events[self.history.now]
        for time, first, count in zip(
            *np.unique(time_of(stamps), True, return_counts=True), strict=True
        ):
            earlier = events[int(time) % IN_FLIGHT]
            strengths = sorted([earlier.operation.strength, later.operation.strength])
            if strengths[0] is Strength.PLAIN or strengths[1] is not Strength.ATOMIC:
                pair = int(thread_of(stamps[first])), int(threads[first]) + self.order.first_thread
                address = _address(shadow, request, int(cells[first]))
                clash = Clash((earlier, later), pair, request.region, address, int(count))
                report_clash(self.findings, clash, same_value, is_unawaited=time >= IN_FLIGHT)


def _address(shadow: Shadow, request: Request, cell: int) -> int:
    region = request.region
    position = cell * shadow.cell_bytes - shadow.origins[region]
    return region.start + (position % region.pitch if region.pitch else position)


def _equal_cells(ours: np.ndarray, theirs: np.ndarray, shadow: Shadow) -> np.ndarray:
    a, b = (np.ascontiguousarray(each).view(np.uint8) for each in (ours, theirs))
    return (a == b).reshape(-1, shadow.cell_bytes).all(axis=1)
