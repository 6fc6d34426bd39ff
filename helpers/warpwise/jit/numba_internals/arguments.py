"""What a Numba kernel can be called with: its type for each argument, and the PTX parameters."""

import enum
import math
import numbers
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.cudadrv import driver
from numba.cuda.np.numpy_support import as_dtype, from_dtype
from numba.cuda.typeconv import Conversion
from numba.cuda.typing.typeof import typeof
from torch import Tensor

from warpwise.emulator import Argument, Pointer
from warpwise.jit import emulation
from warpwise.jit.arguments import CPU, check_device
from warpwise.jit.memory import check_memory
from warpwise.jit.numba_internals import memory
from warpwise.jit.numba_internals.compiling import Signature, declared_signatures

_SCALARS = (numbers.Number, np.generic, enum.Enum)
_SIGNED = {types.uint16: types.int16, types.uint32: types.int32, types.uint64: types.int64}


def check(argument: Any, device: int) -> None:
    """Its errors finish a sentence that starts with the parameter's name."""
    if isinstance(argument, Tensor):
        check_device(argument, device)
        memory.dtype_of(argument)
        check_memory(argument)
    elif isinstance(argument, tuple):
        for item in argument:
            check(item, device)
    elif driver.is_device_memory(argument) and not isinstance(argument, np.ndarray):
        if device != CPU and memory.is_emulated(argument):
            raise ValueError("is an array in the emulator's memory, but this launch runs on a GPU")
    elif isinstance(argument, int):
        if not -(2**63) <= argument < 2**64:
            raise ValueError(f"does not fit in 64 bits: {argument}")
    elif not (isinstance(argument, (*_SCALARS, np.ndarray)) or cuda.is_cuda_array(argument)):
        raise TypeError(f"needs a tensor, an array or a number, not a {type(argument).__name__}")


def type_of(argument: Any) -> Any:
    """The type that Numba infers on a GPU: so a Python float is a float64 here too."""
    if isinstance(argument, tuple):
        return types.BaseTuple.from_types([type_of(item) for item in argument], type(argument))
    if not isinstance(argument, Tensor):
        return typeof(argument)
    reversed_axes = argument.permute(*reversed(range(argument.ndim))) if argument.ndim else argument
    layout = "C" if argument.is_contiguous() else "F" if reversed_axes.is_contiguous() else "A"
    return types.Array(from_dtype(memory.dtype_of(argument)), argument.ndim, layout)


def signature_for(kernel: Any, names: Sequence[str], arguments: Sequence[Any]) -> Signature:
    """The arguments' types, or else the declared signature that fits them best.

    Given one signature, Numba checks nothing, and reads whatever it is passed as that type.
    """
    declared = declared_signatures(kernel)
    if not declared:
        return tuple(map(type_of, arguments))

    def conversions(signature: Signature) -> list[Any]:
        pairs = zip(arguments, signature, strict=True)
        return [_conversion(kernel, argument, wanted) for argument, wanted in pairs]

    if fitting := [each for each in declared if None not in conversions(each)]:
        return min(fitting, key=lambda each: sorted(conversions(each), reverse=True))
    nearest = min(declared, key=lambda each: conversions(each).count(None))
    place = conversions(nearest).index(None)
    argument = arguments[place]
    given = argument if isinstance(argument, numbers.Number) else type_of(argument)
    raise TypeError(
        f"{kernel.__name__}: the signature in @cuda.jit(...) declares parameter '{names[place]}' "
        f"as {nearest[place]}, but it is given {given}"
    )


def _conversion(kernel: Any, argument: Any, wanted: Any) -> Any:
    """Numba's rank for the conversion, from exact to unsafe; None if there is none."""
    if isinstance(wanted, types.CPointer):
        wanted = types.uintp
    if isinstance(wanted, types.Integer) and not (
        isinstance(argument, numbers.Integral) and wanted.minval <= int(argument) <= wanted.maxval
    ):
        return None
    given = type_of(argument)
    # PyTorch can do little with its wider unsigned types, so the signed ones serve as well.
    is_unsigned = isinstance(wanted, types.Array) and wanted.dtype in _SIGNED
    if is_unsigned and getattr(given, "dtype", None) == _SIGNED[wanted.dtype]:
        return (
            kernel.typingctx.can_convert(given.copy(dtype=wanted.dtype), wanted)
            and Conversion.unsafe
        )
    return kernel.typingctx.can_convert(given, wanted)


def flatten(name: str, argument: Any, kind: Any) -> list[Argument]:
    """The PTX parameters that one argument of Numba type `kind` becomes in the emulator."""
    if isinstance(kind, types.BaseTuple):
        items = enumerate(zip(argument, kind, strict=True))
        return [part for i, item in items for part in flatten(f"{name}[{i}]", *item)]
    if isinstance(kind, types.EnumMember):
        return flatten(name, argument.value, kind.dtype)
    if isinstance(kind, types.CPointer):
        raise TypeError(f"'{name}' is a bare address, which needs a real GPU: pass the array")
    if isinstance(kind, types.Record):
        return [_pointer(name, argument)]
    if isinstance(kind, types.Complex):
        number = np.array(argument, as_dtype(kind))
        return [number.real.tobytes(), number.imag.tobytes()]
    if not isinstance(kind, types.Array):
        return [np.array(argument, as_dtype(kind)).tobytes()]
    data = _pointer(name, argument)
    meminfo = parent = 0
    head = meminfo, parent, math.prod(data.shape), data.itemsize
    tail = *data.shape, *(stride * data.itemsize for stride in data.strides)
    return [*_words(head), data, *_words(tail)]


def _words(values: Sequence[int]) -> list[bytes]:
    return [struct.pack("<q", value) for value in values]


def _pointer(name: str, array: Any) -> Pointer:
    if isinstance(array, Tensor):
        return emulation.pointer(name, array)
    itemsize = array.dtype.itemsize
    if any(stride % itemsize for stride in array.strides):
        raise ValueError(f"the emulator needs the strides of '{name}' to be whole elements")
    if isinstance(array, np.ndarray):
        first = array.ctypes.data
    else:  # a record from a NumPy array is passed by address, too
        first = (driver.host_pointer if isinstance(array, np.void) else memory.address_of)(array)
    below, size = memory.extent(array)
    strides = tuple(stride // itemsize for stride in array.strides)
    return Pointer(
        name, memory.bytes_at(first - below, size), itemsize, array.shape, strides, below
    )
