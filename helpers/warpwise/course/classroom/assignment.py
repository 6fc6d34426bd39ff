"""Which exercises are graded, and what each is worth."""

import tomllib
from decimal import Decimal
from pathlib import Path

from warpwise.course import catalog
from warpwise.course.catalog import Exercise
from warpwise.course.classroom import FORMAT
from warpwise.files import read_source

Assignment = dict[Exercise, Decimal]  # points, in the gradebook's order; 0.1 + 0.2 must be 0.3

OTHER_COLUMNS = ("student", "total")


def whole_course() -> Assignment:
    return dict.fromkeys(catalog.exercises(), Decimal(1))


def read(path: Path) -> Assignment:
    text = read_source(path)
    try:
        return _parse(tomllib.loads(text, parse_float=Decimal), path.parent)
    except tomllib.TOMLDecodeError as error:
        advice = 'Lines look like `welford = 2.5`, or `"private/row_max" = 5` for a folder.'
        raise ValueError(f"{path} is not valid TOML: {error}. {advice}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(settings: dict[str, object], beside: Path) -> Assignment:
    if (version := settings.pop("format", FORMAT)) != FORMAT:
        raise ValueError(f"its format is {version!r}, and this warpwise reads format {FORMAT}.")
    listed = settings.pop("exercises", None)
    if settings:
        raise ValueError(
            f"there is no setting {min(settings)!r}. Exercises go under the line [exercises]."
        )
    if not isinstance(listed, dict) or not listed:
        raise ValueError("it needs the line [exercises], and under it lines like `welford = 2`.")

    assignment: Assignment = {}
    columns = set(OTHER_COLUMNS)
    for key, points in listed.items():
        exercise = _exercise(key, beside)
        if exercise.name.casefold() in columns:
            raise ValueError(f"the gradebook would have two columns named {exercise.name}.")
        columns.add(exercise.name.casefold())
        assignment[exercise] = _points(key, points)
    return assignment


def _exercise(key: str, beside: Path) -> Exercise:
    """A name is one of the course's exercises, and a path is a private one's folder."""
    path = key.replace("\\", "/")
    if "/" not in path:
        if (beside / key / "spec.py").exists():
            raise ValueError(f'{key} is a folder here. To grade with that one, write "./{key}".')
        return catalog.find(key)
    exercise = Exercise((beside / path).resolve())
    if not (exercise.folder / "spec.py").is_file() or not exercise.starter.is_file():
        raise ValueError(f"{exercise.folder} must hold spec.py, and starter.cu or starter.py.")
    return exercise


def _points(key: str, value: object) -> Decimal:
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        points = Decimal(value)
        if points.is_finite() and points >= 0:
            return points
    shown = repr(value) if isinstance(value, str) else value
    raise ValueError(f"the points for {key} must be a number from 0 up, not {shown}.")
