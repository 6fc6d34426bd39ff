"""Which check runs next, and for how long, so that slow answers cannot use up others' time."""

import time
from collections import deque
from collections.abc import Iterable
from typing import Generic, TypeVar

Task = TypeVar("Task")


class Schedule(Generic[Task]):
    """Each task gets an even share of the time that is left, and at most `longest` seconds.

    One that its share cut short runs again after the others, with the time that they did not need.
    """

    def __init__(self, tasks: Iterable[Task], jobs: int, longest: float, deadline: float) -> None:
        self._jobs, self._longest, self._deadline = jobs, longest, deadline
        self._waiting = deque((task, 0.0) for task in tasks)  # with the seconds that were too few

    def take(self) -> tuple[Task, float] | None:
        """A task and its seconds. Those for which there is no time are dropped."""
        while self._waiting:
            left = self._deadline - time.monotonic()
            share = left * self._jobs / len(self._waiting)
            task, too_few = self._waiting.popleft()
            seconds = min(max(share, 2 * too_few), left, self._longest)
            if seconds > too_few:
                return task, seconds
        return None

    def put_back(self, task: Task, too_few: float) -> None:
        if too_few < self._longest:
            self._waiting.append((task, too_few))
