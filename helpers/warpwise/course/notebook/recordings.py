"""What the lessons' experiments and races once measured on a GPU, for machines that have none.

`python -m validation.record_timings` makes the recordings.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from warpwise.course.material import RECORDINGS
from warpwise.files import write_atomically


@dataclass(frozen=True)
class Recording:
    gpu: str
    code: str  # a fingerprint of the lesson's code
    values: list[Any]  # an experiment's labels and numbers, or the races of one cell
    sources: dict[str, str]  # fingerprints of solutions and kernels

    def save(self, name: str, folder: Path) -> None:
        write_atomically(folder / f"{name}.json", json.dumps(asdict(self)) + "\n")


def load(name: str) -> Recording | None:
    path = RECORDINGS / f"{name}.json"
    return Recording(**json.loads(path.read_bytes())) if path.exists() else None


def names(pattern: str = "*") -> list[str]:
    return sorted(path.stem for path in RECORDINGS.glob(f"{pattern}.json"))
