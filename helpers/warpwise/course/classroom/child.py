"""The process that checks one answer, and then ends. It reports through files in its own folder.

Its limits stop accidents from reaching other checks. They are no sandbox.
"""

import contextlib
import json
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path

import psutil

from warpwise.course.catalog import Exercise
from warpwise.course.checker.verdict import Status, Verdict
from warpwise.course.checker.worker_main import warm_up

MAX_MEMORY_BYTES = 3 * 2**30  # beyond what the checker takes before it sees the answer
MAX_FILE_BYTES = 32 * 2**20  # what an answer prints is a file too

# The files in a check's folder.
OUTPUT = "output"  # what was printed
STARTED = "started"  # the checker and the spec are sound, so the answer is about to run
FAILURE = "failure"  # a traceback from outside the answer
VERDICT = "verdict"  # {"status": ..., "message": ...}


def main(folder: Path, exercise: Exercise, text: str, seed: int, gpu: bool) -> None:
    _move_into(folder)
    with contextlib.suppress(OSError):  # if Linux must kill a process for memory, let it be this
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with_the_grader, daemon=True).start()
    try:
        report = json.dumps(_judge(folder, exercise, text, seed, gpu))
        (folder / VERDICT).write_text(report)
    except BaseException:
        (folder / FAILURE).write_bytes(traceback.format_exc().encode(errors="replace"))
    finally:
        with contextlib.suppress(Exception):  # the answer may have closed it
            sys.stdout.flush()
        os._exit(0)  # without waiting for any thread that the answer started


def _judge(folder: Path, exercise: Exercise, text: str, seed: int, gpu: bool) -> dict[str, str]:
    from warpwise import jit
    from warpwise.course.checker.check import check

    if gpu:
        jit.default_device()  # raises if there is none
    else:
        warm_up()  # raises if a compiler is missing; free where preload.py has run
    _ = exercise.spec
    (folder / STARTED).touch()
    try:
        with _limited(memory=not gpu):  # CUDA reserves far more addresses than it ever uses
            verdict = check(exercise, text, seed)
    except MemoryError:
        verdict = Verdict(Status.FAULT, "Your code ran out of memory.")
    verdict.microseconds, verdict.floor_microseconds = {}, None  # other checks share the GPU
    return {"status": str(verdict.status), "message": str(verdict)}


def _move_into(folder: Path) -> None:
    """Whatever the answer writes, compiles or prints stays in this folder."""
    if sys.platform != "win32":
        os.setsid()  # a group of its own, so that whatever it starts is ended with it
    work = folder / "work"
    work.mkdir()
    os.chdir(work)
    os.environ.update(WARPWISE_CACHE=str(folder / "cache"), WARPWISE_ANSWERS=str(work))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    output = os.open(folder / OUTPUT, os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout = sys.stderr = os.fdopen(
        output, "w", buffering=1, encoding="utf-8", errors="backslashreplace"
    )


def _end_with_the_grader() -> None:
    grader = multiprocessing.parent_process()
    assert grader is not None
    grader.join()
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


@contextlib.contextmanager
def _limited(memory: bool) -> Iterator[None]:
    """Past a limit the answer gets a MemoryError or an OSError, whatever the machine."""
    if sys.platform == "win32":
        yield
        return
    import resource

    limits = {resource.RLIMIT_FSIZE: MAX_FILE_BYTES, resource.RLIMIT_CORE: 0}
    if memory:
        limits[resource.RLIMIT_AS] = psutil.Process().memory_info().vms + MAX_MEMORY_BYTES
    # They are lifted afterwards, so that there is room to report the verdict.
    with contextlib.ExitStack() as stack:
        for kind, limit in limits.items():
            soft, hard = resource.getrlimit(kind)
            if soft == resource.RLIM_INFINITY or limit < soft:
                stack.callback(resource.setrlimit, kind, (soft, hard))
                resource.setrlimit(kind, (limit, hard))
        yield
