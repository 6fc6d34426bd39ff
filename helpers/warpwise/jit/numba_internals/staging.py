"""Moves a launch's arrays to where the kernel runs, and its results back."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.args import ArgHint
from numba.cuda.cudadrv import devicearray, driver
from torch import Tensor

from warpwise.jit import numba_copies
from warpwise.jit.numba_internals import memory


def each_replaced(replace: Callable[[Any], Any], arguments: Sequence[Any]) -> tuple[Any, ...]:
    """Also within tuples, and a named tuple stays one."""
    make = getattr(type(arguments), "_make", tuple)
    return make(
        each_replaced(replace, each) if isinstance(each, tuple) else replace(each)
        for each in arguments
    )


def is_host_array(argument: Any) -> bool:
    # Mapped and managed arrays are NumPy arrays too, but a kernel reaches them where they are.
    return isinstance(argument, np.ndarray) and not driver.is_device_memory(argument)


@contextlib.contextmanager
def host_arrays_copied(arguments: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """A kernel works on a contiguous copy of each NumPy array, as it does under Numba."""
    copies: list[tuple[np.ndarray, np.ndarray]] = []

    def copied(argument: Any) -> Any:
        array = argument.value if isinstance(argument, ArgHint) else argument
        if not is_host_array(array):
            return array
        copy = np.array(array, order="A")
        if type(argument) is cuda.Out:
            memory.bytes_at(copy.ctypes.data, copy.nbytes).fill(memory.POISON)
        else:
            numba_copies.report("to the device", copy.ctypes.data, copy.nbytes)
        if type(argument) is not cuda.In:
            copies.append((array, copy))
        return copy

    yield each_replaced(copied, arguments)
    # An array may be read-only, or be passed twice: as an input, and as the output.
    written = [(array, copy) for array, copy in copies if array.tobytes() != copy.tobytes()]
    for array, copy in written:
        array[...] = copy


@contextlib.contextmanager
def gpu_arrays_borrowed(arguments: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """An emulated launch works on a twin of each array that is on a real GPU."""
    loans: list[tuple[Any, np.ndarray, np.ndarray]] = []

    def borrowed(array: Any) -> Any:
        if isinstance(array, Tensor | np.ndarray) or not cuda.is_cuda_array(array):
            return array
        if not driver.is_device_memory(array):
            array = cuda.as_cuda_array(array)
        if not array.size or memory.is_emulated(array):
            return array
        below, size = memory.extent(array)
        real = memory.device_pointer(memory.address_of(array) - below, size)
        twin = _downloaded(real)
        loans.append((real, twin.copy(), twin))
        data = memory.pointer_to(twin).view(below)
        return devicearray.DeviceNDArray(array.shape, array.strides, array.dtype, gpu_data=data)

    yield each_replaced(borrowed, arguments)
    for real, before, after in loans:
        # Only the bytes that changed: another argument may be a view of the same memory.
        memory.upload(real, np.where(after != before, after, _downloaded(real)), real.size)


def _downloaded(real: Any) -> np.ndarray:
    data = np.empty(real.size, np.uint8)
    memory.download(data, real, real.size)
    return data
