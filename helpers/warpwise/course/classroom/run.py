"""`warpwise grade`, from a folder of submissions to a gradebook."""

import contextlib
import math
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from warpwise.course import catalog
from warpwise.course.classroom import grades, pool, roster
from warpwise.course.classroom.assignment import Assignment
from warpwise.course.classroom.grades import Grade
from warpwise.course.classroom.pool import Check, Outcome
from warpwise.course.classroom.records import MAX_SEED, Records
from warpwise.course.classroom.reports import Reports, spelled
from warpwise.course.classroom.submission import Submission

# Gradescope scores a submission 0 after 600 seconds, whatever results.json holds by then.
SINGLE_SECONDS = 540


def grade_class(
    folder: Path,
    out: Path,
    assignment: Assignment,
    *,
    single: bool = False,
    seed: int | None = None,
    gpu: bool = False,
    jobs: int | None = None,
    time_limit: int | None = None,
) -> None:
    _check_options(folder, out, seed, jobs, time_limit)
    deadline = time.monotonic() + (time_limit or (SINGLE_SECONDS if single else math.inf))
    course = catalog.exercises()
    with contextlib.ExitStack() as stack:
        found = roster.read(folder, [*course, *assignment], single, out.resolve(), stack)
        submissions = {
            student: Submission(entries, assignment, course)
            for student, entries in found.students.items()
        }
    checks = [
        Check(exercise, answer.text)
        for submission in submissions.values()
        for exercise, answers in submission.answers.items()
        for answer in answers
    ]
    records = Records(out / "checks", seed, gpu)
    reports = Reports(out, records.seed, gpu)

    def keep_marks(outcomes: dict[Check, Outcome]) -> None:
        if found.single:
            (student,) = submissions
            reports.write_results(grades.grade(student, submissions[student], assignment, outcomes))

    outcomes = _outcomes(checks, records, gpu, jobs or pool.default_jobs(gpu), deadline, keep_marks)
    graded = [grades.grade(*each, assignment, outcomes) for each in submissions.items()]
    warnings = found.warnings + [f"{g.student}: {each}" for g in graded for each in g.warnings]
    warnings += [
        f"RE-RUN {grade.student}: {mark.exercise.name} scores 0 for now: {mark.outcome.doubt}"
        for grade in graded
        for mark in grade.marks
        if mark.outcome.doubt
    ]
    reports.write(graded, warnings)
    _sum_up(graded, warnings, reports, records.seed)


def _check_options(
    folder: Path, out: Path, seed: int | None, jobs: int | None, time_limit: int | None
) -> None:
    if time_limit is not None and time_limit < 1:
        raise ValueError(f"--time-limit must be 1 second or more, not {time_limit}.")
    if jobs is not None and jobs < 1:
        raise ValueError(f"--jobs must be 1 or more, not {jobs}.")
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise ValueError(f"--seed must be from 0 to {MAX_SEED}, not {seed}.")
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out names a folder, but {out} is a file.")
    if folder.resolve() in (out.resolve(), (out / "feedback").resolve()):
        raise ValueError(f"--out {out} would mix the results with the submissions. Name another.")


def _outcomes(
    checks: list[Check],
    records: Records,
    gpu: bool,
    jobs: int,
    deadline: float,
    on_change: Callable[[dict[Check, Outcome]], None],
) -> dict[Check, Outcome]:
    outcomes = {check: records.find(check) or pool.OUT_OF_TIME for check in dict.fromkeys(checks)}
    missing = [check for check, outcome in outcomes.items() if outcome is pool.OUT_OF_TIME]
    done = outcomes.keys() - missing
    if done:
        _say(f"{len(done)} of {len(outcomes)} verdicts are known from an earlier run.")
    on_change(outcomes)
    bar = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)
    )
    finished = pool.run(missing, records.seed, gpu, jobs, deadline)
    try:
        with bar, contextlib.closing(finished):
            task = bar.add_task("Checking", total=len(outcomes), completed=len(done))
            for check, outcome in finished:
                records.keep(check, outcome)
                outcomes[check] = outcome
                on_change(outcomes)
                done.add(check)
                bar.update(task, completed=len(done))
    except KeyboardInterrupt:
        _say(f"Stopped after {len(done)} of {len(outcomes)}. The same command goes on.")
        raise
    return outcomes


def _sum_up(graded: list[Grade], warnings: list[str], reports: Reports, seed: int) -> None:
    for grade in graded:
        _say(f"{spelled(grade.total):>6} of {spelled(grade.possible)}  {grade.student}")
    if warnings:
        _say(f"\nPlease read these, which are also in {reports.folder / 'warnings.txt'}:")
        for warning in warnings:
            _say(f"- {warning}")
    students = "1 student" if len(graded) == 1 else f"{len(graded)} students"
    _say(f"\nGraded {students} with seed {seed}: {reports.folder / 'gradebook.csv'}")
    if reports.set_aside:
        what = "gradebook and feedback" if Path("gradebook.csv") in reports.set_aside else "files"
        _say(f"The {what} that this run replaced are in {reports.earlier}.")


def _say(text: str) -> None:
    """Students choose their files' names, which may hold codes that a terminal would obey."""
    plain = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
    encoding = sys.stdout.encoding or "utf-8"
    print(plain.encode(encoding, errors="backslashreplace").decode(encoding), flush=True)
