"""Lets the checker see what Numba copies between the host and the device, without importing it."""

import contextlib
import contextvars
import ctypes
from collections.abc import Callable, Iterator
from typing import Literal

Direction = Literal["to the device", "to the host"]
Watcher = Callable[[Direction, bytes], None]

_watcher: contextvars.ContextVar[Watcher | None] = contextvars.ContextVar("watcher", default=None)


@contextlib.contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(direction: Direction, host_address: int, size: int) -> None:
    if (watcher := _watcher.get()) is not None:
        watcher(direction, ctypes.string_at(host_address, size))
