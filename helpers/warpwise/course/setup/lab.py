"""The learner's working copies of the lessons."""

import hashlib
import json
from pathlib import Path

from warpwise import paths
from warpwise.files import write_atomically

FORMAT = 1


def update_working_copies(folder: Path) -> list[str]:
    """Copy the lessons into `folder`, never over a notebook that the learner has changed.

    Returns a sentence for each lesson whose new edition had to go beside the learner's copy.
    """
    record = folder / ".editions.json"  # each lesson's digest when it was last handed out
    handed_out: dict[str, str] = (
        json.loads(record.read_bytes())["lessons"] if record.exists() else {}
    )
    notes = []
    for lesson in sorted(paths.NOTEBOOKS.glob("*.ipynb")):
        content, copy = lesson.read_bytes(), folder / lesson.name
        edition, previous = _digest(content), handed_out.get(lesson.name)
        if not copy.exists() or _digest(copy.read_bytes()) in (previous, edition):
            write_atomically(copy, content)
        elif edition != previous:
            beside = copy.with_stem(f"{copy.stem}.new-{edition[:6]}")
            if not beside.exists():
                write_atomically(beside, content)
            notes.append(f"You have changed {copy.name}, so its new edition is {beside.name}.")
        handed_out[lesson.name] = edition
    write_atomically(record, json.dumps({"format": FORMAT, "lessons": handed_out}, indent=1))
    return notes


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
