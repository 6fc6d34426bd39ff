"""The short calls that lessons make: `ww.answer`, `ww.hint`, `ww.size`, `ww.compare` and so on."""

from collections import Counter
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, TypeVar

from torch import Tensor

from warpwise import jit, show
from warpwise.course import attempts, catalog, loading
from warpwise.emulator import Counts
from warpwise.files import read_source
from warpwise.jit.timer import queued_time
from warpwise.measure import tolerance
from warpwise.measure.ceilings import floor_microseconds
from warpwise.show.verdict import card, paragraph

T = TypeVar("T")

_COLUMNS: dict[str, Callable[[Counts], int]] = {
    "launches": lambda counts: counts.launches,
    "blocks": lambda counts: counts.blocks,
    "sectors loaded": lambda counts: counts.load_sectors,
    "sectors stored": lambda counts: counts.store_sectors,
    "bank conflicts": lambda counts: counts.load_bank_conflicts + counts.store_bank_conflicts,
    "instructions per thread": lambda counts: counts.steps_per_thread,
}

_hints_shown: Counter[str] = Counter()


def answer(name: str) -> jit.Module | ModuleType:
    """Your passed answer to an exercise, ready to call; until you have one, the course's."""
    exercise = catalog.find(name)
    own = None if attempts.verifying() else attempts.passed_answer(exercise)
    text, whose = own or (read_source(exercise.solution), "the course's solution")
    print(f"{name}: using {whose}{'' if own else ', until yours passes'}.")
    return loading.load(text, exercise.file_name)


def hint(name: str) -> show.Html:
    """One more hint each time, from a nudge to nearly the answer."""
    hints = catalog.find(name).spec.hints
    shown = _hints_shown[name] = min(_hints_shown[name] + 1, len(hints))
    parts = [paragraph(f"{number}. {text}") for number, text in enumerate(hints[:shown], start=1)]
    if shown == len(hints):
        parts.append(paragraph(f'That was the last. `ww.solution("{name}")` shows ours.', True))
    return card("neutral", f"{name}: hint {shown} of {len(hints)}", parts)


def solution(name: str) -> show.Html:
    """The course's answer to an exercise, explained in its comments."""
    exercise = catalog.find(name)
    return show.code(read_source(exercise.solution), exercise.language)


def size(*, gpu: T, emulated: T) -> T:
    """Full size on a GPU; small enough for the emulator without one."""
    return gpu if jit.default_device() == "cuda" else emulated


def assert_close(
    got: Tensor,
    expected: Tensor,
    *,
    terms: int = 1,
    condition: float = 1.0,
    through: tolerance.Precision | None = None,
) -> None:
    """Raise unless `got` is `expected` up to rounding, by the checker's own rule."""
    tolerance.assert_close(got, expected, tolerance.Tolerance(terms, condition, through))


def compare(
    candidates: Mapping[str, Callable[..., Any]],
    *arguments: Any,
    bytes_moved: float | None = None,
    flops: float | None = None,
) -> show.Html | show.Picture:
    """Call each candidate on the same arguments: timed on a GPU, counted in the emulator.

    With the fewest bytes or FLOPs that the job needs, the chart shows the GPU's measured limit.
    """
    tensors = [each for each in arguments if isinstance(each, Tensor)]
    if not tensors:
        raise TypeError("pass the candidates' tensors after them: compare({...}, x, y)")
    if not tensors[0].is_cuda:
        return _compare_counts(candidates, arguments)
    times = {name: queued_time(run, *arguments).median for name, run in candidates.items()}
    marks = {}
    if bytes_moved or flops:
        marks["hardware limit"] = floor_microseconds(bytes_moved or 0, flops or 0, tensors[0].dtype)
    title = f"Time per call on your {jit.gpu_of(tensors[0].device).name} (shorter is better)"
    return show.bars(times, "µs", title, marks)


def _compare_counts(
    candidates: Mapping[str, Callable[..., Any]], arguments: tuple[Any, ...]
) -> show.Html:
    counted = {}
    for name, run in candidates.items():
        trace = jit.trace(run, *arguments, faults=False)
        if trace.faults:
            raise jit.KernelFault(trace.faults)
        if trace.launches:
            counted[name] = trace.counts
    shown = [heading for heading, count in _COLUMNS.items() if any(map(count, counted.values()))]
    rows = [
        {"": name} | {heading: _COLUMNS[heading](counts) for heading in shown}
        for name, counts in counted.items()
    ]
    note = "No GPU, so these are counts, not times."
    if uncounted := [f"“{name}”" for name in candidates if name not in counted]:
        note += f" The emulator cannot see inside {' or '.join(uncounted)}."
    return show.stack(*([show.table(rows)] if rows else []), paragraph(note, quiet=True))
