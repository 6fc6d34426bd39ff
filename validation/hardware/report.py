"""Turns the measurements into Markdown tables, and lists what disagrees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from validation.hardware import faults
from validation.hardware.counters import COUNTS, Counters
from validation.hardware.differences import explanation
from validation.hardware.values import Agreement


@dataclass
class Measurements:
    values: dict[str, Agreement] = field(default_factory=dict)
    emulated: dict[str, Counters] = field(default_factory=dict)
    profiled: dict[str, Counters] = field(default_factory=dict)
    # Findings by planted fault; then those in correct kernels, by kernel and by tool.
    emulator_found: dict[str, list[str]] = field(default_factory=dict)
    sanitizer_found: dict[str, list[str]] = field(default_factory=dict)
    false_alarms: dict[str, list[str]] = field(default_factory=dict)


def disagreements(found: Measurements) -> list[str]:
    problems = [
        f"{name}: the results disagree ({agreement.summary})"
        for name, agreement in found.values.items()
        if not agreement.close
    ]
    for name, profiled in found.profiled.items():
        for count in COUNTS:
            ours, theirs = found.emulated[name][count], profiled[count]
            if ours != theirs and not explanation(name, count, ours, theirs):
                problems.append(f"{name}: {ours} {count} emulated, {theirs} in Nsight Compute")
    for name, kinds in found.emulator_found.items():
        if (kind := faults.PLANTED[name].kind) not in kinds:
            problems.append(f"{name}: the emulator finds {kinds or 'nothing'}, not {kind}")
    for where, findings in found.false_alarms.items():
        problems += [f"{where}: {finding} in a correct kernel" for finding in findings]
    return problems


def kernel_table(found: Measurements) -> str:
    """Where two counts differ, the emulator's comes first."""

    def count_cell(name: str, count: str) -> str:
        ours, theirs = found.emulated[name][count], found.profiled[name][count]
        if ours == theirs:
            return str(ours)
        return f"**{ours} / {theirs}** ({explanation(name, count, ours, theirs) or 'unexplained'})"

    rows = [
        [name, agreement.summary, *(count_cell(name, count) for count in COUNTS)]
        for name, agreement in found.values.items()
    ]
    return _table(["case", "results", *(count.replace("_", " ") for count in COUNTS)], rows)


def fault_table(found: Measurements) -> str:
    def cell(findings: list[str]) -> str:
        return ", ".join(findings) or "nothing"

    rows = [
        [name, faults.PLANTED[name].tool, cell(found.sanitizer_found[name]), cell(kinds)]
        for name, kinds in found.emulator_found.items()
    ]
    return _table(["planted fault", "tool", "the tool finds", "the emulator finds"], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
