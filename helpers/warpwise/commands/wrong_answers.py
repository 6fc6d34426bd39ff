"""The wrong answers that the exercises are tested with, for showing in class."""

import argparse
import shlex
from pathlib import Path

from warpwise.commands import Add
from warpwise.course import catalog
from warpwise.course.classroom import wrong_answers


def add_commands(add: Add) -> None:
    option = add("wrong-answers", list_or_write).add_argument
    option("name", nargs="?", help="only this exercise's")
    option("mistake", nargs="?", help="write this one to a file")
    option("--out", type=Path, metavar="FILE", help="default: MISTAKE.cu or MISTAKE.py")


def list_or_write(options: argparse.Namespace) -> int:
    """List the known wrong answers, or write one out to show in class."""
    if not wrong_answers.FOLDER.is_dir():
        raise ValueError("Only a clone of the full course has the wrong answers.")
    if options.mistake:
        _write(catalog.find(options.name), options.mistake, options.out)
    elif options.out:
        raise ValueError("--out needs the name of an exercise, and of one of its wrong answers.")
    else:
        for exercise in [catalog.find(options.name)] if options.name else catalog.exercises():
            print(exercise.name)
            for answer in wrong_answers.load(exercise).values():
                print(f"  {answer.name} ({answer.verdict})", *answer.mistake.splitlines())
    return 0


def _write(exercise: catalog.Exercise, name: str, out: Path | None) -> None:
    answers = wrong_answers.load(exercise)
    if name not in answers:
        raise ValueError(f"{exercise.name} has no wrong answer {name!r}: try {', '.join(answers)}.")
    source, path = answers[name].source(), out or Path(name + exercise.starter.suffix)
    if path.exists() and path.read_text("utf-8", errors="replace") != source:
        raise ValueError(f"{path} already holds something else. Choose another file with --out.")
    path.write_text(source, encoding="utf-8")
    print(f"Wrote {path}. For its verdict:")
    print(f"  warpwise check {exercise.name} --answer {shlex.quote(path.as_posix())}")
