"""What a learner can ask in a notebook about an exercise, or about them all."""

import itertools
from collections import Counter

from IPython.core.getipython import get_ipython

from warpwise import show
from warpwise.course import attempts, catalog
from warpwise.course.answers import Answers
from warpwise.course.catalog import Exercise
from warpwise.course.verdict import Status
from warpwise.files import read_source
from warpwise.show.verdict import Tone, card, checklist, paragraph

_hints_shown: Counter[str] = Counter()


def hint(name: str) -> show.Html:
    """One more hint each time, from a nudge to nearly the answer."""
    exercise = catalog.find(name)
    hints = exercise.spec.hints
    shown = _hints_shown[name] = min(_hints_shown[name] + 1, len(hints))
    parts = [paragraph(f"{number}. {text}") for number, text in enumerate(hints[:shown], start=1)]
    if shown == len(hints):
        ours = f' `ww.solution("{name}")` shows ours.' if exercise.solution.exists() else ""
        parts.append(paragraph(f"That was the last.{ours}", quiet=True))
    return card("neutral", f"{name}: hint {shown} of {len(hints)}", parts)


def solution(name: str) -> show.Html:
    """The course's answer to an exercise, explained in its comments."""
    exercise = catalog.find(name)
    return show.code(exercise.solution_text(), exercise.language)


def history(name: str, restore: int | None = None) -> show.Html:
    """List every version of your answer, or make the one with this number the saved answer."""
    exercise = catalog.find(name)
    answers = Answers(exercise)
    if restore is not None:
        version = answers.version(restore)
        answers.restore(version)
        _offer_cell(exercise, version.text)
        return paragraph(f"Version {restore} is now saved in {answers.path}.")
    rows = [
        {"version": number, "saved": version.local_time, "verdict": version.standing}
        for number, version in enumerate(answers.versions(), start=1)
    ]
    if not rows:
        return paragraph("Nothing is saved yet.")
    advice = f'To bring one back: `ww.history("{name}", restore=VERSION)`.'
    return show.stack(show.table(rows), paragraph(advice, quiet=True))


def reset(name: str) -> show.Html:
    """Start an exercise again, in a new cell. What you had written stays in its history."""
    exercise = catalog.find(name)
    attempts.reset(exercise)
    _offer_cell(exercise, read_source(exercise.starter))
    return paragraph(
        f'{name} is back at its starter. `ww.history("{name}")` has your earlier work.'
    )


def progress() -> show.Html:
    """Every exercise with its last verdict, lesson by lesson."""
    standing = {exercise: attempts.progress(exercise) for exercise in catalog.exercises()}
    lessons = {
        lesson: {each.name: _tone(standing[each]) for each in exercises}
        for lesson, exercises in itertools.groupby(standing, key=lambda each: each.lesson)
    }
    passed = sum(each == Status.PASSED for each in standing.values())
    key = paragraph("✓ passed, ✗ started but not passed, ○ not started.", quiet=True)
    return show.stack(paragraph(f"{passed} of {len(standing)} passed."), checklist(lessons), key)


def _tone(standing: str) -> Tone:
    if standing == Status.NOT_STARTED:
        return "neutral"
    return "good" if standing == Status.PASSED else "bad"


def _offer_cell(exercise: Exercise, text: str) -> None:
    """A notebook puts this in a new cell under the current one."""
    if shell := get_ipython():
        shell.set_next_input(f"%%exercise {exercise.name}\n{text.rstrip()}")
