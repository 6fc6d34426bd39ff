"""Runs one launch: checks it, maps its arguments, and runs its blocks in batches."""

import io
import math
import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from warpwise.emulator.arguments import Argument, Pointer
from warpwise.emulator.detectors.findings import Findings, Halt
from warpwise.emulator.detectors.locator import Locator
from warpwise.emulator.detectors.observer import Observer
from warpwise.emulator.detectors.races import History
from warpwise.emulator.errors import EmulatorError, LaunchTooLarge
from warpwise.emulator.gpu import Gpu
from warpwise.emulator.machine import private
from warpwise.emulator.machine.batch import Batch
from warpwise.emulator.machine.group import Context, Site
from warpwise.emulator.machine.regions import AddressSpace
from warpwise.emulator.machine.request import Patterns
from warpwise.emulator.ptx.names import without_other_functions
from warpwise.emulator.ptx.program import Program
from warpwise.emulator.ptx.syntax import Function
from warpwise.emulator.report import Counts, Dim3, Report
from warpwise.emulator.traffic import WARP

MAX_THREADS = 1 << 24
# Wide enough to hide NumPy's cost per call, narrow enough for a value to stay in the cache.
_THREADS_PER_BATCH = 16384
_SHARED_BYTES_PER_BATCH = 4 << 20


def run(
    program: Program,
    entry: str,
    grid: Dim3,
    block: Dim3,
    arguments: Sequence[Argument],
    *,
    gpu: Gpu,
    shared_bytes: int = 0,
    cooperative: bool = False,
    track: bool = False,
    record: bool = False,
    optimised: bool = True,
    sources: Mapping[str, str] = MappingProxyType({}),
    max_steps: int | None = None,
) -> Report:
    """Runs the kernel `entry` on its arguments, in place. Its faults are in the report.

    `track` counts its work, and runs on after a stray access; `record` also logs the accesses.
    Findings get the innermost line in `sources`, which maps the names of files to their text.
    `max_steps` limits the instructions of one thread, in place of the usual limit on work.
    Code that is not `optimised` branches for every `?:`, so its shuffles are not checked.
    """
    if entry not in program.kernels:
        raise EmulatorError(f"there is no kernel {entry}; the module has {program.kernels}")
    function = program.module.functions[entry]
    _check_shape(function, grid, block)
    launch = Launch(program, function, grid, block, gpu, shared_bytes, sources)
    launch.max_steps = _setting("WARPWISE_MAX_STEPS") if max_steps is None else max_steps
    launch.is_optimised = optimised and not program.module.is_debug
    launch.bind(arguments, cooperative)
    if track or record:
        launch.observer = Observer(launch, record)
    history = History(launch.space.arguments)
    blocks, blocks_per_batch = math.prod(grid), launch.blocks_per_batch(cooperative)
    try:
        with np.errstate(all="ignore"):
            for first in range(0, blocks, blocks_per_batch):
                Batch(launch, history, first, min(blocks_per_batch, blocks - first)).run()
    except Halt:
        pass
    report = Report(output=launch.output.getvalue(), sources=dict(sources))
    report.may_use_unset = launch.findings.may_use_unset
    report.counts = Counts(threads=blocks * math.prod(block), blocks=blocks, launches=1)
    if launch.observer:
        launch.observer.finish(report)
    report.faults, report.warnings = launch.findings.results()
    return report


class Launch:
    """What the batches of a launch have in common."""

    def __init__(
        self,
        program: Program,
        function: Function,
        grid: Dim3,
        block: Dim3,
        gpu: Gpu,
        shared_bytes: int,
        sources: Mapping[str, str],
    ) -> None:
        self.program, self.function, self.gpu = program, function, gpu
        self.grid, self.block, self.shared_bytes = grid, block, shared_bytes
        self.columns = -(-math.prod(block) // WARP) * WARP
        self.context = Context(program.routine(function.name))
        self.locator = Locator(program.module.files, sources)
        self.space = AddressSpace(program, self._source_text(sources))
        self.space.add_shared(program.shared_variables(function.name), shared_bytes)
        self.findings = Findings(self)
        self.patterns = Patterns()
        self.observer: Observer | None = None
        self.is_optimised = True
        self.max_steps: int | None = None
        self.parameters: dict[str, private.Pieces] = {}
        self.grid_workspace = 0  # where cooperative groups keep the grid's barrier
        self.output = io.StringIO()

    def _source_text(self, sources: Mapping[str, str]) -> str:
        """Where to look for the declarations of shared arrays."""
        if not self.program.is_numba or not self.program.shared_variables(self.function.name):
            return "\n".join(sources.values())
        sites = (Site(each, self.context) for each in self.context.routine.body.instructions)
        used = {self.locator.line(site) for site in sites}
        return "\n".join(
            without_other_functions(text, {line.number for line in used if line.file == name})
            for name, text in sources.items()
        )

    def bind(self, arguments: Sequence[Argument], cooperative: bool) -> None:
        declared = self.function.parameters
        if len(arguments) != len(declared):
            raise EmulatorError(f"the kernel takes {len(declared)} arguments, not {len(arguments)}")
        for position, (parameter, argument) in enumerate(zip(declared, arguments, strict=True)):
            if isinstance(argument, Pointer):
                argument = self.space.add_pointer(argument).to_bytes(8, "little")
            if len(argument) != parameter.size:
                raise EmulatorError(
                    f"argument {position + 1} must have {parameter.size} bytes, not {len(argument)}"
                )
            self.parameters[parameter.name] = private.from_bytes(argument)
        if cooperative:
            words = np.zeros(2, np.uint32).view(np.uint8)
            self.grid_workspace = self.space.add_pointer(Pointer("grid", words, 4, (2,), (1,)))

    def blocks_per_batch(self, cooperative: bool) -> int:
        """Never more than the GPU holds at once, so what would deadlock there does here."""
        gpu, shared, blocks = self.gpu, self.space.shared_bytes, math.prod(self.grid)
        if shared > gpu.shared_bytes_per_block:
            raise EmulatorError(
                f"the kernel needs {shared:,} bytes of shared memory, and a block on the "
                f"{gpu.name} can have {gpu.shared_bytes_per_block:,}"
            )
        resident = gpu.multiprocessors * gpu.resident_blocks(self.columns, 1, shared)
        if cooperative and blocks > resident:
            raise EmulatorError(
                f"a cooperative launch of {blocks:,} blocks does not fit on the {gpu.name}, "
                f"which holds {resident:,} of them at once"
            )
        if cooperative:
            return blocks
        most = min(_THREADS_PER_BATCH // self.columns, _SHARED_BYTES_PER_BATCH // max(shared, 1))
        return max(1, min(most, resident))


def _check_shape(function: Function, grid: Dim3, block: Dim3) -> None:
    if min(*grid, *block) < 1:
        raise EmulatorError(f"the grid {grid} and the block {block} must have no empty dimension")
    most = function.max_threads or 1024
    if math.prod(block) > most:
        raise EmulatorError(f"a block of this kernel has at most {most} threads, not {block}")
    threads = math.prod(grid) * max(math.prod(block), WARP)
    limit = _setting("WARPWISE_MAX_THREADS") or MAX_THREADS
    if threads > limit:
        raise LaunchTooLarge(
            f"a launch of {threads:,} threads is too large to emulate: the limit is {limit:,}. "
            "Use a smaller input or a GPU, or set WARPWISE_MAX_THREADS to a higher limit."
        )


def _setting(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        raise EmulatorError(f"{name} must be a positive whole number, not {text!r}")
    return int(text) if text else None
