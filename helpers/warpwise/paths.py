"""Where the course's files and the learner's files lie, in a checkout and in a wheel."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
_INSTALLED_COURSE = PACKAGE / "_course"

IN_CHECKOUT = not _INSTALLED_COURSE.is_dir()
COURSE = PACKAGE.parent.parent if IN_CHECKOUT else _INSTALLED_COURSE
NOTEBOOKS = COURSE / "notebooks"
EXERCISES = COURSE / "exercises"
SOLUTIONS = COURSE / "solutions"
KERNELS = COURSE / "kernels"


def workspace() -> Path:
    """The folder that holds the learner's copies of the lessons and, by default, their answers."""
    default = COURSE if IN_CHECKOUT else Path.home() / "warpwise"
    return _from_environment("WARPWISE_HOME") or default


def answers() -> Path:
    return _from_environment("WARPWISE_ANSWERS") or workspace() / "answers"


def cache() -> Path:
    return _from_environment("WARPWISE_CACHE") or platformdirs.user_cache_path("warpwise")


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None
