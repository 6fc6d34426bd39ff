"""A mode in which a launch compiles its kernel for a named GPU, and runs nothing."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from warpwise.jit.gpus import Gpu
from warpwise.jit.source import Source


@dataclass
class Rehearsal:
    gpu: Gpu
    compiled: set[tuple[Source, str]] = field(default_factory=set)  # each kernel's source and name
    skipped: set[str] = field(default_factory=set)  # Numba kernels, which do not use our cache


# Not a context variable: the threads that a program starts must rehearse too.
current: Rehearsal | None = None


@contextlib.contextmanager
def rehearse(gpu: Gpu) -> Iterator[Rehearsal]:
    """In here, CPU tensors stand for tensors on `gpu`, so operators choose its kernels."""
    global current
    previous, current = current, Rehearsal(gpu)
    try:
        yield current
    finally:
        current = previous
