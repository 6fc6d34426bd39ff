"""The answers folder. Nothing in it is ever deleted.

answers/NAME.cu                        the saved answer
answers/.history/NAME/TIME-DIGEST.cu   every version that was ever saved or checked there
answers/.history/NAME/DIGEST.json      that version's last verdict: {"format": 1, "status": ...}
"""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from warpwise import paths
from warpwise.course.catalog import Exercise
from warpwise.course.verdict import Status
from warpwise.files import read_source, write_atomically

FORMAT = 1
MAX_ANSWER_BYTES = 1_000_000
_TIME = "%Y%m%dT%H%M%S.%fZ"
# Exact patterns, so that a sync tool's "name (1).cu" is not taken for a version.
_STAMP, _DIGEST = "????????T??????.??????Z", "?" * 16


@dataclass(frozen=True)
class Version:
    path: Path
    time: datetime
    status: Status | None  # None if no check of it finished

    @property
    def text(self) -> str:
        return read_source(self.path)

    @property
    def local_time(self) -> str:
        return f"{self.time.astimezone():%Y-%m-%d %H:%M:%S}"

    @property
    def standing(self) -> str:
        return self.status or "not checked"


class Answers:
    """One exercise's part of the folder."""

    def __init__(self, exercise: Exercise) -> None:
        self.path = paths.answers() / exercise.file_name
        self._history = paths.answers() / ".history" / exercise.name

    def saved(self) -> str | None:
        return read_answer(self.path) if self.path.exists() else None

    def save(self, text: str) -> None:
        """Replace the saved answer, which an editor may have changed since we last saw it."""
        if self.path.exists():
            self._keep(self.path.read_bytes())
        self._keep(text.encode())
        write_atomically(self.path, text)

    def record(self, text: str, status: Status) -> None:
        self._keep(text.encode())
        record = json.dumps({"format": FORMAT, "status": status})
        write_atomically(self._history / f"{_digest(text.encode())}.json", record)

    def has_seen(self, text: str) -> bool:
        return self._has_version(_digest(text.encode()))

    def status_of(self, text: str) -> Status | None:
        return self._status(_digest(text.encode()))

    def versions(self) -> list[Version]:
        """Oldest first."""
        versions = []
        for path in sorted(self._history.glob(f"{_STAMP}-{_DIGEST}{self.path.suffix}")):
            stamp, digest = path.stem.split("-")
            time = datetime.strptime(stamp, _TIME).replace(tzinfo=UTC)
            versions.append(Version(path, time, self._status(digest)))
        return versions

    def version(self, number: int) -> Version:
        """The oldest is number 1."""
        versions = self.versions()
        if number not in range(1, len(versions) + 1):
            raise ValueError(f"{self.path.stem} has no version {number!r}.")
        return versions[number - 1]

    def restore(self, version: Version) -> None:
        self.replace(version.path.read_bytes())

    def replace(self, content: bytes) -> None:
        """Like `save`, for text that is no new version: an old one, or the starter."""
        if self.path.exists():
            self._keep(self.path.read_bytes())
        write_atomically(self.path, content)

    def _keep(self, content: bytes) -> None:
        if not self._has_version(digest := _digest(content)):
            name = f"{datetime.now(UTC):{_TIME}}-{digest}{self.path.suffix}"
            write_atomically(self._history / name, content)

    def _has_version(self, digest: str) -> bool:
        return any(self._history.glob(f"*-{digest}{self.path.suffix}"))

    def _status(self, digest: str) -> Status | None:
        try:
            return Status(json.loads((self._history / f"{digest}.json").read_bytes())["status"])
        except (OSError, ValueError, KeyError, TypeError):
            return None  # a lost record costs only a new check


def read_answer(path: Path) -> str:
    if path.stat().st_size > MAX_ANSWER_BYTES:
        raise ValueError(f"{path} is larger than an answer may be ({MAX_ANSWER_BYTES:,} bytes).")
    return read_source(path)


def _digest(content: bytes) -> str:
    """The same for one text however it was saved: from a cell, or by any editor."""
    plain = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").rstrip()
    return hashlib.sha256(plain).hexdigest()[:16]
