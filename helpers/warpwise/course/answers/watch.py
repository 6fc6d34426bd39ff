"""Notices when an editor saves an answer."""

from collections.abc import Sequence

from warpwise.course.answers.folder import Answers
from warpwise.course.catalog import Exercise

Stamp = tuple[int, int] | None  # a file's modification time and size; None if there is no file


class Watcher:
    """Polls, because network drives and WSL2's Windows folders send no file events."""

    def __init__(self, exercises: Sequence[Exercise]) -> None:
        self._files = {exercise: Answers(exercise).path for exercise in exercises}
        self._last_look = self._look()
        self._reported = dict(self._last_look)

    def newly_saved(self) -> list[Exercise]:
        """A file counts once two looks agree: editors save in steps, and the first may empty it."""
        now = self._look()
        saved = [
            exercise
            for exercise, stamp in now.items()
            if stamp and stamp == self._last_look[exercise] and stamp != self._reported[exercise]
        ]
        self._reported |= {exercise: now[exercise] for exercise in saved}
        self._last_look = now
        return saved

    def _look(self) -> dict[Exercise, Stamp]:
        stamps: dict[Exercise, Stamp] = {}
        for exercise, path in self._files.items():
            try:
                status = path.stat()
                stamps[exercise] = status.st_mtime_ns, status.st_size
            except FileNotFoundError:
                stamps[exercise] = None
        return stamps
