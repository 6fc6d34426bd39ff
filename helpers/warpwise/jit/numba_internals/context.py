"""The CUDA context that Numba gets from the emulator: its device, streams, events and memory."""

import contextlib
import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numba.cuda.cudadrv import driver

from warpwise.jit import config
from warpwise.jit.arguments import CPU
from warpwise.jit.numba_internals import memory
from warpwise.jit.target import gpu_of


class _OnlyWhatIsModelled:
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Numba's {name} needs a real GPU, and this runs in the emulator")


class Device(_OnlyWhatIsModelled):
    def __init__(self) -> None:
        gpu = gpu_of(CPU)
        self.id = 0
        self.name = f"{gpu.name} (emulated)"
        self.compute_capability = divmod(gpu.capability, 10)
        self.supports_float16 = True
        self.supports_bfloat16 = gpu.capability >= 80
        self.WARP_SIZE = 32
        self.MULTIPROCESSOR_COUNT = gpu.multiprocessors
        self.MAX_THREADS_PER_BLOCK = config.MAX_THREADS
        self.MAX_THREADS_PER_MULTIPROCESSOR = gpu.threads_per_multiprocessor
        self.MAX_SHARED_MEMORY_PER_BLOCK = config.SHARED_BYTES_WITHOUT_OPT_IN
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = config.MAX_BLOCK
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = config.MAX_GRID


@dataclass(frozen=True)
class Attributes(_OnlyWhatIsModelled):
    """Of a compiled kernel."""

    regs: int
    shared: int
    local: int
    maxthreads: int


class Stream(driver.Stream):
    """The emulator finishes each call before it returns, so a stream is always empty."""

    def __init__(self) -> None:
        super().__init__(ctypes.c_void_p())

    def __int__(self) -> int:
        return 0

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, 0

    def __repr__(self) -> str:
        return "<emulated CUDA stream>"

    def synchronize(self) -> None:
        pass

    def add_callback(self, callback: Callable[..., None], arg: Any = None) -> None:
        callback(self, 0, arg)


class Event:
    def record(self, stream: Any = 0) -> None:
        pass

    def wait(self, stream: Any = 0) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: "Event") -> NoReturn:
        raise RuntimeError("the time between events needs a real GPU: the emulator only counts")


class Context(_OnlyWhatIsModelled):
    def __init__(self, device: int | None = None) -> None:
        if device:
            raise IndexError(f"there is no device {device}: the emulator is device 0")
        self.device = Device()

    def synchronize(self) -> None:
        pass

    def create_stream(self, *_: Any) -> Stream:
        return Stream()

    create_external_stream = get_default_stream = create_stream
    get_legacy_default_stream = get_per_thread_default_stream = create_stream

    def create_event(self, timing: bool = True) -> Event:
        return Event()

    def defer_cleanup(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def memalloc(self, size: int) -> Any:
        return memory.pointer_to(np.full(size, memory.POISON, np.uint8))

    def memhostalloc(self, size: int, **_: bool) -> memory.Mapped:
        return memory.Mapped(size)

    memallocmanaged = memhostalloc

    def mempin(self, owner: np.ndarray, address: int, size: int, mapped: bool = False) -> Any:
        return memory.pointer_to(memory.bytes_at(address, size))

    def get_active_blocks_per_multiprocessor(self, function: Any, threads: int, shared: int) -> int:
        used = function.attrs
        return gpu_of(CPU).resident_blocks(threads, used.regs, used.shared + shared)
