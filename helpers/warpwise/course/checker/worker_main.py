"""The worker's side: read a request, check the answer, write the verdict, until the parent ends."""

import contextlib
import functools
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import IO, Any

_WARM_UP = """
from numba import cuda

@cuda.jit
def warm_up(x):
    x[cuda.grid(1)] = 1
"""


def main() -> None:
    # The pipes move out of the way, so that an answer's print() or input() cannot touch them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()

    def reply(message: object) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        outgoing.write(pickle.dumps(message))
        outgoing.flush()

    import torch

    from warpwise.course.answers.attempts import verifying
    from warpwise.course.catalog import Exercise
    from warpwise.course.checker.check import check

    if verifying():  # nobody is reading, and most lessons never need Numba
        torch.set_num_threads(1)
    else:
        warm_up()
    reply("ready")
    while True:
        folder, text, seed = requests.get()
        try:
            reply((check(Exercise(folder), text, seed), _gpu_still_works()))
        except Exception:
            reply((traceback.format_exc(), False))


def _listen(pipe: IO[bytes], requests: queue.Queue[Any]) -> None:
    """The pipe closes when the parent ends, however it ends. Then go too, even in mid-check."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(pipe))
    os._exit(0)


@functools.cache
def warm_up() -> None:
    """Pay for loading both compilers while the learner is still reading."""
    import torch

    from warpwise import jit
    from warpwise.course.checker import loading

    torch.set_num_threads(1)  # a check's CPU tensors are tiny
    module = loading.load(_WARM_UP, "warm_up.py")
    for device in {"cpu", jit.default_device()}:
        module.warm_up[1, 1](torch.zeros(1, device=device))


def _gpu_still_works() -> bool:
    """After an illegal address a CUDA context fails every call, and only a new process helps."""
    import torch

    if not torch.cuda.is_initialized():
        return True
    try:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # the notebook shares this GPU
    except RuntimeError:
        return False
    return True


if __name__ == "__main__":
    main()
