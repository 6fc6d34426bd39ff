"""Loads compiled code onto a GPU and launches it through CuPy, on torch's current stream."""

import ctypes
import functools
import itertools
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import torch
from cupy.cuda import driver

from warpwise.jit.config import Config

_MAX_DYNAMIC_SHARED_BYTES = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_UNSUPPORTED_PTX_VERSION = 222  # CUDA_ERROR_UNSUPPORTED_PTX_VERSION

# torch.cuda.current_stream() builds a Python object, which takes longer than the launch itself.
current_stream = torch._C._cuda_getCurrentRawStream


@functools.cache  # never unloaded: a captured CUDA graph may still refer to the code
def load(code: bytes, device: int, owner: int = 0) -> tuple[Any, int]:
    """Each `owner` gets a copy of its own, and so its own __device__ variables."""
    with cupy.cuda.Device(device):
        module = cupy.cuda.Module()
        try:
            module.load(code)
        except driver.CUDADriverError as error:
            if error.status != _UNSUPPORTED_PTX_VERSION:
                raise
            raise RuntimeError(
                "the CUDA compiler is newer than the NVIDIA driver; update the driver"
            ) from error
        return module, driver.ctxGetCurrent()


class Function:
    """One kernel on one GPU."""

    def __init__(
        self, code: bytes, entry: str, struct_codes: Sequence[str], device: int, owner: int = 0
    ) -> None:
        module, self._context = load(code, device, owner)
        with cupy.cuda.Device(device):
            self._handle = module.get_function(entry).ptr
        self._device = device
        self._shared_bytes_allowed = 0
        # The driver wants a table of pointers to the arguments. Both are allocated once, and the
        # lock keeps another thread from refilling them while the driver reads.
        self._layout = struct.Struct("<" + "".join(struct_codes))
        self._values = ctypes.create_string_buffer(self._layout.size + 1)
        sizes = (struct.calcsize("<" + code) for code in struct_codes)
        addresses = list(itertools.accumulate(sizes, initial=ctypes.addressof(self._values)))
        self._table = (ctypes.c_void_p * len(addresses))(*addresses)
        self._lock = threading.Lock()

    def configure(self, config: Config) -> Callable[[Sequence[Any]], None]:
        """A function that launches with these argument values."""
        grid, block, shared_bytes, cooperative, _ = config
        with self._lock:
            if shared_bytes > self._shared_bytes_allowed:  # past 48 KB a kernel has to opt in
                with cupy.cuda.Device(self._device):
                    driver.funcSetAttribute(self._handle, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes)
                self._shared_bytes_allowed = shared_bytes
        call = driver.launchCooperativeKernel if cooperative else driver.launchKernel
        start = functools.partial(call, self._handle, *grid, *block, shared_bytes)
        table = ctypes.addressof(self._table)
        after_stream = (table,) if cooperative else (table, 0)

        def launch(values: Sequence[Any]) -> None:
            # Another GPU may be selected, or this thread may not have used CUDA yet.
            current = driver.ctxGetCurrent()
            if current != self._context:
                driver.ctxSetCurrent(self._context)
            try:
                with self._lock:
                    self._layout.pack_into(self._values, 0, *values)
                    start(current_stream(self._device), *after_stream)
            finally:
                if current != self._context:
                    driver.ctxSetCurrent(current)

        return launch
