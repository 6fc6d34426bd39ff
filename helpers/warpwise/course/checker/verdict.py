"""The outcome of a check, as plain data that crosses from the worker to the notebook."""

import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from warpwise.emulator import Fault

if TYPE_CHECKING:
    from warpwise.jit import Trace  # imports torch, which `warpwise list` does not need


class Status(enum.StrEnum):
    NOT_STARTED = "not started"
    DOES_NOT_COMPILE = "does not compile"
    FAULT = "fault"
    WRONG_VALUES = "wrong values"
    OVER_BUDGET = "over budget"
    TIMED_OUT = "timed out"
    NEEDS_ANOTHER_GPU = "needs another GPU"
    PASSED = "passed"


@dataclass(frozen=True)
class ErrorMap:
    """Where in one output the wrong values lie."""

    name: str
    wrong: np.ndarray
    unwritten: np.ndarray


@dataclass
class Verdict:
    status: Status
    summary: str = ""  # sentences
    detail: str = ""  # preformatted: a compiler's errors, a traceback
    case: dict[str, Any] | None = None  # the smallest that fails
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)
    error_map: ErrorMap | None = None
    costs: "Trace | None" = None  # of the run that was over budget
    microseconds: dict[str, float] = field(default_factory=dict)  # measured on a GPU
    floor_microseconds: float | None = None  # what that GPU's measured ceilings allow
    output: str = ""  # what the answer printed
    seed: int | None = None
    note: str = ""  # which text was checked, and which is saved

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def explanation(self) -> str:
        if self.case is None:
            return self.summary
        return f"With {describe(self.case)}: {self.summary}"

    def __str__(self) -> str:
        times = [f"{who}: {time:.1f} µs" for who, time in self.microseconds.items()]
        if self.floor_microseconds is not None:
            times.append(f"hardware limit: {self.floor_microseconds:.1f} µs")
        parts = [
            f"{self.status}. {self.explanation}".strip(),
            self.detail,
            *map(str, self.faults),
            *(f"warning, {warning}" for warning in self.warnings),
            "\n".join(times),
            self.output and f"Your answer printed:\n{self.output.rstrip()}",
            self.note,
        ]
        return "\n\n".join(part for part in parts if part)

    def as_json(self) -> dict[str, Any]:
        return {
            "status": str(self.status),
            "passed": self.passed,
            "message": str(self),
            "case": self.case and describe(self.case),
            "faults": [{"kind": each.kind, "lines": list(each.lines)} for each in self.faults],
            "microseconds": self.microseconds,
            "seed": self.seed,
        }


class Rejected(Exception):
    """Ends a check early, with its verdict."""

    def __init__(self, status: Status, summary: str, **details: Any) -> None:
        super().__init__(summary)
        self.verdict = Verdict(status, summary, **details)


def describe(case: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in case.items()) or "the test input"
