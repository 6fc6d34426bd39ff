"""Decides which threads may pass a barrier. A thread that has exited counts as arrived."""

import numpy as np

from warpwise.emulator.detectors import control_faults
from warpwise.emulator.detectors.findings import Findings
from warpwise.emulator.detectors.ordering import Order
from warpwise.emulator.machine.lanes import Lanes, Table
from warpwise.emulator.machine.threads import Site, Threads
from warpwise.emulator.ptx.syntax import Instruction
from warpwise.emulator.traffic import WARP
from warpwise.emulator.values import Value, expand


class Barriers:
    def __init__(self, table: Table, findings: Findings, order: Order) -> None:
        self.findings, self.order = findings, order
        # Threads that went round a barrier: the barrier, who waits there, and who went round.
        self._skips: list[tuple[Site, Lanes, Lanes]] = []
        self._arrived = np.zeros(table.shape, bool)  # at a named barrier
        self._released = np.zeros(table.shape, bool)
        self._queues: dict[tuple[int, int], list[tuple[int, bool]]] = {}  # warps, and if they wait

    def complete_blocks(self, lanes: Lanes, live: Lanes) -> Lanes:
        """The lanes of the blocks whose live threads are all among `lanes`."""
        if lanes.count == live.count:
            return lanes
        return lanes.where((lanes.per_block == live.per_block)[:, None])

    def note_skipping(self, waiting: Threads, site: Site, others: list[Threads]) -> None:
        """Marks the threads that are already past a barrier at which their block waits.

        They may only exit, which is the same as having returned early.
        """
        in_these_blocks = (waiting.lanes.per_block > 0)[:, None]
        for other in others:
            lanes = other.lanes.where(in_these_blocks)
            if lanes.count:
                pairs = zip(waiting.frames, other.frames, strict=False)
                parting = next(
                    ((a.block, b.block) for a, b in pairs if a.block is not b.block), None
                )
                if parting and parting[0].leads_to(parting[1]):
                    self._skips.append((site, waiting.lanes, lanes))

    def forget_skipping(self) -> None:
        self._skips.clear()

    def check_not_skipped(self, group: Threads, store: Instruction) -> None:
        # A store without a line may be an early return's, merged by the compiler with the last.
        if self._skips and store.has_own_line:
            for site, waiting, skipping in self._skips:
                if (lanes := group.lanes.where(skipping.mask)).count:
                    control_faults.skipped_barrier(
                        self.findings, site, waiting, group.site(store), lanes
                    )

    def arrive(
        self, lanes: Lanes, live: Lanes, name: Value, count: Value | None, waits: bool
    ) -> Lanes:
        """Brings warps to a named barrier, and returns those of the lanes that may go on."""
        shape = lanes.table.shape
        is_whole = (lanes.warp_bits == live.warp_bits).reshape(-1)
        arrived = self._arrived.reshape(-1, WARP)
        names, counts = expand(name, shape), None if count is None else expand(count, shape)
        for warp in lanes.warps[is_whole[lanes.warps] & ~arrived[lanes.warps, 0]].tolist():
            row = warp * WARP // shape[1]
            thread = warp * WARP + int(lanes.full_mask.reshape(-1, WARP)[warp].argmax())
            arrived[warp] = True
            if not waits:
                self._released.reshape(-1, WARP)[warp] = True
            queue = self._queues.setdefault((row, int(names.flat[thread])), [])
            queue.append((warp, waits))
            self.order.arrive((row, int(names.flat[thread])), warp)
            needed = (
                np.count_nonzero(live.warp_bits[row]) * WARP
                if counts is None
                else counts.flat[thread]
            )
            if len(queue) * WARP >= needed:
                waiters = [each for each, is_waiting in queue if is_waiting]
                self._released.reshape(-1, WARP)[waiters] = True
                self.order.depart((row, int(names.flat[thread])), waiters)
                queue.clear()
        return lanes.where(self._released.copy())

    def leave(self, lanes: Lanes) -> None:
        self._arrived.reshape(-1, WARP)[lanes.warps] = False
        self._released.reshape(-1, WARP)[lanes.warps] = False
