"""What running an exercise does: which text is checked, and which is saved."""

import os
from pathlib import Path

from warpwise.course import worker
from warpwise.course.answers import Answers, read_answer
from warpwise.course.catalog import Exercise
from warpwise.course.verdict import Status, Verdict
from warpwise.files import read_source


def verifying() -> bool:
    """In verify mode the solutions are the answers, nothing is written, and a failure raises."""
    return os.environ.get("WARPWISE_VERIFY", "") not in ("", "0")


def verify_solution(exercise: Exercise) -> Verdict:
    verdict = worker.shared().check(exercise, exercise.solution_text())
    if verdict.status not in (Status.PASSED, Status.NEEDS_ANOTHER_GPU):
        raise AssertionError(f"{exercise.solution} (seed {verdict.seed}): {verdict}")
    verdict.note = f"Verify mode: this is the verdict on solutions/{exercise.file_name}."
    return verdict


def run_cell(exercise: Exercise, text: str) -> tuple[Verdict, str | None]:
    """Check a cell. Also returns the saved answer, where that was checked in the cell's place."""
    answers = Answers(exercise)
    saved = _saved_work(exercise)
    if exercise.is_starter(text):
        verdict = check_saved(exercise)
        if verdict.status is not Status.NOT_STARTED:
            verdict.note = (
                f"This cell holds the starter, so your saved answer was checked: {answers.path}. "
                "To go on with it here, paste it into the cell."
            )
        return verdict, saved
    if saved is not None and saved.rstrip() != text.rstrip() and answers.has_seen(text):
        return _run_older_version(exercise, text), None
    if saved is None or saved.rstrip() != text.rstrip():
        answers.save(text)  # before the check, which may be interrupted
    verdict = _check_and_record(exercise, text)
    verdict.note = f"This cell's text is saved in {answers.path}."
    return verdict, None


def _run_older_version(exercise: Exercise, text: str) -> Verdict:
    """A stale tab or an undo replaces newer work only if that turns a failure into a pass."""
    answers = Answers(exercise)
    verdict = _check_and_record(exercise, text)
    if verdict.passed and not check_saved(exercise).passed:
        answers.save(text)
        outcome = f"It passes and the newer one did not, so it is now saved in {answers.path}"
    else:
        outcome = f"The newer one stays saved in {answers.path}"
    verdict.note = (
        f"This cell holds an older version of your answer. {outcome}; "
        f'`ww.history("{exercise.name}")` lists them all.'
    )
    return verdict


def check_saved(exercise: Exercise, seed: int | None = None) -> Verdict:
    path = Answers(exercise).path
    if not path.exists():
        return Verdict(Status.NOT_STARTED, f"Edit the exercise's cell and run it, or write {path}.")
    return check_file(exercise, path, seed)


def check_file(exercise: Exercise, path: Path, seed: int | None = None) -> Verdict:
    """Only a check of the saved answer counts as progress."""
    try:
        text = read_answer(path)
    except ValueError as error:
        return Verdict(Status.DOES_NOT_COMPILE, str(error))
    if exercise.is_starter(text):
        return Verdict(Status.NOT_STARTED, f"{path} holds nothing but the starter.")
    if path.resolve() == Answers(exercise).path.resolve():
        return _check_and_record(exercise, text, seed)
    return worker.shared().check(exercise, text, seed)


def reset(exercise: Exercise) -> None:
    """Make the starter the saved answer. The text that it replaces stays in the history."""
    Answers(exercise).replace(read_source(exercise.starter).encode())


def progress(exercise: Exercise) -> str:
    """The saved answer's last verdict, without checking anything."""
    answers = Answers(exercise)
    try:
        saved = answers.saved()
    except ValueError:
        return Status.DOES_NOT_COMPILE
    if saved is None or exercise.is_starter(saved):
        return Status.NOT_STARTED
    return answers.status_of(saved) or "not checked"


def passed_answer(exercise: Exercise) -> tuple[str, str] | None:
    """The saved answer if it passes, or else the last version that did; with words for which."""
    answers = Answers(exercise)
    saved = _saved_work(exercise)
    if saved is not None:
        status = answers.status_of(saved) or check_saved(exercise).status
        if status is Status.PASSED:
            return saved, "your answer"
    passes = [version for version in answers.versions() if version.status is Status.PASSED]
    return (passes[-1].text, "your last passing answer") if passes else None


def _saved_work(exercise: Exercise) -> str | None:
    try:
        saved = Answers(exercise).saved()
    except ValueError:
        return None  # unreadable; saving over it still keeps its bytes in the history
    return None if saved is None or exercise.is_starter(saved) else saved


def _check_and_record(exercise: Exercise, text: str, seed: int | None = None) -> Verdict:
    verdict = worker.shared().check(exercise, text, seed)
    Answers(exercise).record(text, verdict.status)
    return verdict
