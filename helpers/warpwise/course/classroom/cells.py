"""Finds the `%%exercise` cells of a saved notebook."""

import json
import re
from dataclasses import dataclass

from warpwise.course.classroom.entries import Unreadable

_MAGIC = re.compile(r"^[ \t]*%%exercise[ \t]+(\S+).*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    exercise: str
    text: str  # what follows the %%exercise line
    number: int  # its place in the notebook, from 1
    misplaced: bool  # something stands above the %%exercise line


def exercise_cells(notebook: str) -> list[Cell]:
    """Last first: of two tries at an exercise, the lower one tends to be the newer."""
    # Not nbformat: it refuses notebooks for flaws in their outputs, which do not matter here.
    try:
        sources = [
            "".join(cell["source"]) if cell["cell_type"] == "code" else ""
            for cell in json.loads(notebook)["cells"]
        ]
    except json.JSONDecodeError as error:
        raise Unreadable(f"is not a whole notebook ({error})") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise Unreadable("is not a Jupyter notebook") from None
    cells = []
    for number, source in enumerate(sources, start=1):
        # JSON can hold half of an emoji, which no file can.
        source = re.sub(r"\r\n?", "\n", source.encode(errors="replace").decode())
        if magic := _MAGIC.search(source):
            misplaced = bool(source[: magic.start()].strip())
            cells.append(Cell(magic[1], source[magic.end() :], number, misplaced))
    return cells[::-1]


def without_magic(text: str) -> str:
    """For a file into which a whole cell was pasted."""
    magic = _MAGIC.match(text.lstrip())
    return text.lstrip()[magic.end() :] if magic else text
