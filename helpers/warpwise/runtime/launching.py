"""Runs one launch in the emulator, and says what its report means for the program."""

import contextlib
import math
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from warpwise import emulator
from warpwise.emulator import Counts, Fault, Report
from warpwise.emulator.report import Dim3
from warpwise.runtime import library_faults, unset
from warpwise.runtime.context import Context
from warpwise.runtime.findings import Error, Finding, Level, Note, Stop
from warpwise.runtime.handles import TextureObject
from warpwise.runtime.memory import Allocation, Kind
from warpwise.runtime.modules import Kernel, Usage
from warpwise.runtime.progress import Progress
from warpwise.runtime.sources import Call
from warpwise.runtime.spans import Spans
from warpwise.runtime.timeline import Touch

# What a GPU returns, by the fault that ended the launch. After any other fault it would hang.
_CRASHES = {
    "out-of-bounds": Error.ILLEGAL_ADDRESS,
    "host-pointer": Error.ILLEGAL_ADDRESS,
    "misaligned": Error.MISALIGNED_ADDRESS,
    "assert": Error.ASSERT,
    "trap": Error.LAUNCH_FAILURE,
}
_THREADS = re.compile(r"([\d,]+) threads make this mistake\.$")


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    grid: Dim3
    block: Dim3
    shared_bytes: int
    arguments: list[bytes]
    call: Call
    is_cooperative: bool
    cluster: Dim3

    def __str__(self) -> str:
        sizes = [_spelled(self.grid), _spelled(self.block)]
        sizes += [str(self.shared_bytes)] if self.shared_bytes else []
        return f"{self.kernel.name}<<<{', '.join(sizes)}>>>"


class _Reached:
    """Finds allocations for the emulator, and remembers which."""

    def __init__(self, cuda: Context, call: Call) -> None:
        self._cuda, self._call = cuda, call
        self.allocations: dict[int, Allocation] = {}  # by address

    def __call__(self, address: int) -> Allocation | None:
        allocation = self._cuda.memory.for_kernel(address, self._call)
        if allocation and allocation.address not in self.allocations:
            self.allocations[allocation.address] = allocation
            if allocation.kind is Kind.REGISTERED:
                allocation.data[:] = self._cuda.process.read(allocation.address, allocation.size)
        return allocation

    def finish(self) -> list[Touch]:
        touches = []
        for allocation in self.allocations.values():
            footprints, allocation.footprints = allocation.footprints, {}
            for kind, each in footprints.items():
                spans = Spans.where(each.mask[each.low : each.high], each.low)
                touches.append(Touch(allocation, kind, spans))
                if kind != "load" and allocation.kind is Kind.REGISTERED:
                    changed = allocation.data[each.low : each.high]
                    self._cuda.process.write(allocation.address + each.low, changed)
            if footprints.keys() - {"load"}:
                allocation.forget_mask_if_written()
        return touches


def run(cuda: Context, launch: Launch) -> list[Touch]:
    kernel, settings, reached = launch.kernel, cuda.settings, _Reached(cuda, launch.call)
    snapshot = unset.Snapshot(reached) if unset.may_need_a_second_run(kernel) else None
    try:
        report = _emulate(
            cuda,
            launch,
            kernel.module.program,
            memory=snapshot.find_and_keep if snapshot else reached,
            heap=cuda.heap,
            track=settings.count,
            record=settings.record and kernel.usage is None,
        )
    except emulator.EmulatorError as error:
        cuda.call = launch.call
        raise Stop(f"{launch}: {error}") from None
    if snapshot and report.may_use_unset:
        again = partial(_emulate, cuda, launch, memory=snapshot.find_copy, optimised=False)
        report.faults += unset.faults_of_second_run(kernel, again)
    levels: list[tuple[Level, list[Fault]]] = [
        ("fault", report.faults),
        ("warning", report.warnings),
    ]
    for level, faults in levels:
        for fault in faults:
            if not library_faults.is_known(fault, kernel.module.texts):
                cuda.report(replace(_finding(fault, launch, reached.allocations), level=level))
    if settings.count:
        _add_usage(launch, report)
    if report.output:
        cuda.printed.append((cuda.timeline.running, launch.call, report.output))
    if report.stopped_by:
        if report.stopped_by not in _CRASHES:
            raise Stop
        cuda.crash = _CRASHES[report.stopped_by]
    return reached.finish()


def _emulate(cuda: Context, launch: Launch, program: emulator.Program, **options: Any) -> Report:
    objects = (each for each in cuda.handles.values() if isinstance(each, TextureObject))
    progress = Progress(launch.__str__, math.prod(launch.grid), cuda.settings.max_seconds)
    with contextlib.closing(progress):
        return emulator.run(
            program,
            launch.kernel.entry,
            launch.grid,
            launch.block,
            launch.arguments,
            gpu=cuda.gpu,
            shared_bytes=launch.shared_bytes,
            cooperative=launch.is_cooperative,
            cluster=launch.cluster,
            sources=launch.kernel.module.texts,
            textures={each.number: each.texture for each in objects},
            progress=progress,
            **options,
        )


def _finding(fault: Fault, launch: Launch, allocations: dict[int, Allocation]) -> Finding:
    """At the kernel's line, unless the mistake is the host's, or that line is a library's."""
    lines = [each.location for each in reversed(fault.participants)] or list(fault.locations)
    own = [each for each in lines if each.file in launch.kernel.module.texts]
    line = own[0] if own and fault.kind != "host-pointer" else launch.call.line
    notes = [Note(each, each.text.strip() or "in a library") for each in fault.locations]
    notes = [each for each in notes if each.line != line]
    notes.append(Note(launch.call.line, f"in the launch of {launch}"))
    if allocation := allocations.get(fault.array.address) if fault.array else None:
        notes += allocation.notes()
        if fault.kind == "uninitialized" and allocation.last_copy:
            call, size = allocation.last_copy
            notes.append(Note(call.line, f"{call.name} wrote only {size:,} bytes of it"))
    summary = fault.summary
    # The emulator counts the threads of the first instruction that goes wrong. There may be more.
    first = _THREADS.search(summary)
    if first and fault.occurrences > int(first[1].replace(",", "")):
        summary = f"{summary[: first.start()]}The launch does this {fault.occurrences:,} times."
    return Finding(fault.kind, line, summary, fault.fix, tuple(notes), in_kernel=fault)


def _add_usage(launch: Launch, report: Report) -> None:
    kernel = launch.kernel
    if kernel.usage is None:
        shape = launch.grid, launch.block, launch.shared_bytes
        kernel.usage = Usage(launch.call.line, *shape, report.accesses)
    if not kernel.resources.stack_bytes:
        # The assembler can still move a small array from the PTX's local memory into registers.
        for counts in (report.counts, *report.line_counts.values()):
            counts.local_requests = 0
    kernel.usage.counts += report.counts
    for line, counts in report.line_counts.items():
        kernel.usage.line_counts[line] = kernel.usage.line_counts.get(line, Counts()) + counts


def _spelled(sizes: Dim3) -> str:
    x, y, z = sizes
    return str(sizes) if z != 1 else str((x, y)) if y != 1 else str(x)
