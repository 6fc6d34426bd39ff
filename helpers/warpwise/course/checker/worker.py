"""Runs checks in another process, so that a crash or an endless loop costs only a verdict."""

import atexit
import contextlib
import functools
import os
import pickle
import queue
import secrets
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Any

from warpwise.course.catalog import Exercise
from warpwise.course.checker.verdict import Status, Verdict

_DEFAULT_TIMEOUT_SECONDS = 120
_START_SECONDS = 600  # a cold import of torch can be very slow on a network drive
MOST_OUTPUT_BYTES = 4000
_ENDED = object()


class Worker:
    """One child process, which is replaced as soon as it is lost."""

    def __init__(self) -> None:
        self._start()
        atexit.register(self.stop)

    def check(self, exercise: Exercise, text: str, seed: int | None = None) -> Verdict:
        seed = secrets.randbelow(2**31) if seed is None else seed
        seconds = timeout_seconds()
        if self._process.poll() is not None or self._settings != _settings():
            self._restart()
        self._wait_until_ready()
        already_printed = self._output.seek(0, os.SEEK_END)
        try:
            reply = self._ask((exercise.folder, text, seed), seconds)
        except queue.Empty:
            summary = (
                f"The check was stopped after {seconds:g} seconds. Look for a loop that never "
                "ends; on a very slow machine, raise WARPWISE_TIMEOUT."
            )
            reply = Verdict(Status.TIMED_OUT, summary, seed=seed), False
        except KeyboardInterrupt:
            self._restart()
            raise
        if reply is _ENDED:
            summary = f"The process that ran your answer died (exit code {self._process.wait()})."
            reply = Verdict(Status.FAULT, summary, seed=seed), False
        outcome, reusable = reply
        printed = self._printed(since=already_printed)
        if not reusable:
            self._restart()
        if isinstance(outcome, str):
            raise RuntimeError(f"the checker itself failed on {exercise.name}:\n{outcome}")
        outcome.output = (outcome.output + printed)[:MOST_OUTPUT_BYTES]
        return outcome

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._requests.close()
        self._output.close()

    def _start(self) -> None:
        self._settings = _settings()
        self._ready = False
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - lives as long as the child
        self._process = subprocess.Popen(
            # -P: a learner's own random.py in the current folder must not shadow Python's.
            [sys.executable, "-P", "-m", "warpwise.course.checker.worker_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=os.environ | {"PYTHONPATH": search_path()},
            start_new_session=True,  # Ctrl-C is for the parent, which decides what to stop
        )
        assert self._process.stdin is not None
        self._requests = self._process.stdin
        self._replies: queue.Queue[Any] = queue.Queue()
        pipe = self._process.stdout
        threading.Thread(target=_forward, args=(pipe, self._replies), daemon=True).start()

    def _restart(self) -> None:
        self.stop()
        self._start()

    def _wait_until_ready(self) -> None:
        if self._ready:
            return
        with contextlib.suppress(queue.Empty):
            self._ready = self._replies.get(timeout=_START_SECONDS) is not _ENDED
        if not self._ready:
            printed = self._printed(since=0)
            self._process.kill()
            self._process.wait()
            raise RuntimeError(f"the checker could not start; try `warpwise doctor`.\n{printed}")

    def _ask(self, request: object, seconds: float) -> Any:
        with contextlib.suppress(OSError):  # a child that has died answers with _ENDED
            pickle.dump(request, self._requests)
            self._requests.flush()
        return self._replies.get(timeout=seconds)

    def _printed(self, since: int) -> str:
        self._output.seek(since)
        return self._output.read(MOST_OUTPUT_BYTES).decode(errors="replace")


@functools.cache
def shared() -> Worker:
    """The worker of this notebook or command. The first call starts it, and does not wait."""
    return Worker()


def search_path() -> str:
    """A PYTHONPATH with which a child imports this very copy of the package."""
    folders = [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH", "")]
    return os.pathsep.join(filter(None, folders))


def _forward(pipe: IO[bytes], replies: queue.Queue[Any]) -> None:
    with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(pipe))
    replies.put(_ENDED)


def _settings() -> dict[str, str | None]:
    """The variables that the child must agree with us on."""
    return {name: os.environ.get(name) for name in os.environ if _is_setting(name)}


def _is_setting(name: str) -> bool:
    ours_alone = ("WARPWISE_ANSWERS", "WARPWISE_TIMEOUT", "WARPWISE_VERIFY")
    return name.startswith("WARPWISE_") and name not in ours_alone


def timeout_seconds() -> float:
    """The clock is only a backstop: counted steps end most loops long before."""
    value = os.environ.get("WARPWISE_TIMEOUT") or str(_DEFAULT_TIMEOUT_SECONDS)
    if not value.isdecimal() or int(value) == 0:
        raise ValueError(f"WARPWISE_TIMEOUT must be a whole number of seconds, not {value!r}")
    return int(value)
