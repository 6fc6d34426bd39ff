"""From outcomes to scores: an exercise earns all of its points if it passes, and none if not."""

from dataclasses import dataclass
from decimal import Decimal

from warpwise.course.catalog import Exercise
from warpwise.course.checker.verdict import Status
from warpwise.course.classroom.assignment import Assignment
from warpwise.course.classroom.pool import Check, Outcome
from warpwise.course.classroom.submission import Answer, Submission

UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Mark:
    exercise: Exercise
    points: Decimal
    outcome: Outcome
    answer: Answer | None  # the one that counts

    @property
    def score(self) -> Decimal:
        return self.points if self.outcome.passed else Decimal(0)


@dataclass(frozen=True)
class Grade:
    student: str
    marks: list[Mark]
    warnings: list[str]
    notes: list[str]

    @property
    def total(self) -> Decimal:
        return sum((mark.score for mark in self.marks), Decimal(0))

    @property
    def possible(self) -> Decimal:
        return sum((mark.points for mark in self.marks), Decimal(0))


def grade(
    student: str, submission: Submission, assignment: Assignment, outcomes: dict[Check, Outcome]
) -> Grade:
    marks = []
    for exercise, points in assignment.items():
        tries = [
            (outcomes[Check(exercise, answer.text)], answer)
            for answer in submission.answers[exercise]
        ]
        if tries:
            # A try in doubt might yet pass, so it outranks a failure.
            best = max(tries, key=lambda each: (each[0].passed, bool(each[0].doubt)))
            marks.append(Mark(exercise, points, *best))
        else:
            marks.append(Mark(exercise, points, _unanswered(exercise, submission), None))
    return Grade(student, marks, submission.warnings, submission.notes)


def _unanswered(exercise: Exercise, submission: Submission) -> Outcome:
    if exercise in submission.unreadable:
        return Outcome(UNREADABLE, f"{UNREADABLE}. {submission.unreadable[exercise]}")
    if exercise in submission.starters:
        why = f"{submission.starters[exercise]} is empty, or holds nothing but the starter."
    else:
        why = f"There is no {exercise.file_name}, and no cell with %%exercise {exercise.name}."
    return Outcome(str(Status.NOT_STARTED), f"{Status.NOT_STARTED}. {why}")
