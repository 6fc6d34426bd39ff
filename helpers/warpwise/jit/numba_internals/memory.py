"""Device memory with no device: Numba's own arrays and copies, over the host's memory."""

import ctypes
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv import driver
from torch import Tensor

from warpwise.jit import emulation, numba_copies

# What fresh memory holds: a NaN in every floating-point format, so that reading it shows.
POISON = 0xFF


@dataclass(frozen=True, eq=False)
class _Allocation:
    start: int
    size: int
    owner: Any  # keeps the bytes alive


_allocations: "weakref.WeakSet[_Allocation]" = weakref.WeakSet()


class Mapped(bytearray):
    """Memory that is both a buffer for NumPy and a device pointer for Numba."""

    def __init__(self, size: int) -> None:
        super().__init__(bytes([POISON]) * size)
        self.pointer = pointer_to(np.frombuffer(self, np.uint8))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pointer, name)


def pointer_to(array: np.ndarray) -> Any:
    """A device pointer to the bytes of a contiguous `array`."""
    allocation = _register(array.ctypes.data, array.nbytes, array)
    return device_pointer(allocation.start, allocation.size, allocation)


def device_pointer(address: int, size: int, owner: Any = None) -> Any:
    return driver.MemoryPointer(None, driver.binding.CUdeviceptr(address), size, owner=owner)


def address_of(memory: Any) -> int:
    return int(driver.device_pointer(memory) or 0)


def bytes_at(address: int, size: int) -> np.ndarray:
    buffer: Any = (ctypes.c_uint8 * size).from_address(address) if size else bytearray()
    return np.frombuffer(buffer, np.uint8)


def extent(array: Any) -> tuple[int, int]:
    """How many bytes an array spans before its first element, and how many in all."""
    if not array.size:
        return 0, 0
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    return -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + array.dtype.itemsize


def view_of(tensor: Tensor) -> Any:
    """A device array over a CPU tensor, such as `cuda.as_cuda_array` makes of a CUDA tensor."""
    if tensor.requires_grad:
        raise RuntimeError("Numba cannot view a tensor that requires grad: pass its .detach()")
    span = emulation.pointer("tensor", tensor).data
    interface = {
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * tensor.itemsize for stride in tensor.stride()),
        "typestr": dtype_of(tensor).str,
        "data": (tensor.data_ptr(), False),
        "version": 2,
    }
    return cuda.from_cuda_array_interface(
        interface, owner=_register(tensor.data_ptr(), span.size, tensor)
    )


def dtype_of(tensor: Tensor) -> np.dtype:
    name = str(tensor.dtype).removeprefix("torch.")
    if name not in np.sctypeDict:
        raise TypeError(f"is a {name} tensor, which Numba cannot take")
    return np.dtype(name)


def is_emulated(memory: Any) -> bool:
    """By its address, because on a machine with a GPU a trace meets both kinds."""
    address = address_of(memory)
    return any(each.start <= address < each.start + each.size for each in _allocations)


def _register(start: int, size: int, owner: Any) -> _Allocation:
    allocation = _Allocation(start, size, owner)
    _allocations.add(allocation)
    return allocation


_Copy = Callable[..., None]
_real_upload: _Copy = driver.host_to_device
_real_download: _Copy = driver.device_to_host
_real_copy: _Copy = driver.device_to_device


def upload(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    if is_emulated(dst):
        ctypes.memmove(address_of(dst), driver.host_pointer(src, readonly=True), size)
    else:
        _real_upload(dst, src, size, stream)


def download(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    if is_emulated(src):
        ctypes.memmove(driver.host_pointer(dst), address_of(src), size)
    else:
        _real_download(dst, src, size, stream)


def host_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    if size:
        numba_copies.report("to the device", driver.host_pointer(src, readonly=True), size)
        upload(dst, src, size, stream)


def device_to_host(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    if size:
        download(dst, src, size, stream)
        numba_copies.report("to the host", driver.host_pointer(dst), size)


def device_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    if not (is_emulated(dst) or is_emulated(src)):
        _real_copy(dst, src, size, stream)
        return
    between = bytearray(size)
    download(between, src, size)
    upload(dst, between, size)
