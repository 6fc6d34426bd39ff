"""Everything that warpwise knows about Numba's internals, and the only module that imports it."""

import contextlib
import functools
import linecache
import re
import struct
import traceback
import types
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import torch
from cuda.bindings import nvjitlink
from llvmlite import ir
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.core import callconv, errors
from numba.cuda.np.numpy_support import as_dtype, from_dtype
from numba.cuda.typing.typeof import typeof
from torch import Tensor

from warpwise.emulator import Argument
from warpwise.jit import ptx
from warpwise.jit.config import Config
from warpwise.jit.emulation import pointer
from warpwise.jit.nvrtc import CompileError
from warpwise.jit.source import display_name

_ERROR_NOISE = re.compile(r"\x1b\[[\d;]*m|Failed in cuda mode pipeline.*\n|During: Pass .*")
# The first slips of someone who is used to PyTorch.
_ADVICE = {
    r"NRT required": "A kernel cannot make a new array. Compute one element: a[i] * b[i].",
    r"Invalid use of \w*int64 with": "A number is being called. Write x.shape[0], not x.size(0).",
    r"Unknown attribute '\w+' of type array": "Arrays have .size and .shape, no tensor methods.",
    r"Module\(<module 'torch": "A kernel cannot call PyTorch. For exp or sqrt, use math.",
}


@dataclass(frozen=True, eq=False)
class NumbaBuild:
    ptx: str
    entry: str
    sources: dict[str, str]


def is_jitted(value: object) -> bool:
    return isinstance(value, dispatcher.CUDADispatcher)


def is_kernel(value: Any) -> bool:
    return is_jitted(value) and not value.targetoptions.get("device")


def python_function(kernel: Any) -> types.FunctionType:
    return kernel.py_func


def type_of(argument: Any) -> Any:
    """The type that Numba infers on a GPU: so a Python float is a float64 here too."""
    if not isinstance(argument, Tensor):
        return typeof(argument)
    reversed_axes = argument.permute(*reversed(range(argument.ndim))) if argument.ndim else argument
    layout = "C" if argument.is_contiguous() else "F" if reversed_axes.is_contiguous() else "A"
    element = np.dtype(str(argument.dtype).removeprefix("torch."))
    return cuda.types.Array(from_dtype(element), argument.ndim, layout)


def flatten(name: str, argument: Any) -> list[Argument]:
    """The PTX parameters that one Python argument becomes."""
    if isinstance(argument, tuple):
        return [part for item in argument for part in flatten(name, item)]
    if not isinstance(argument, Tensor):
        return [np.array(argument, as_dtype(type_of(argument))).tobytes()]
    byte_strides = [stride * argument.itemsize for stride in argument.stride()]
    meminfo = parent = 0
    before = [struct.pack("<q", n) for n in (meminfo, parent, argument.numel(), argument.itemsize)]
    after = [struct.pack("<q", n) for n in (*argument.shape, *byte_strides)]
    return [*before, pointer(name, argument), *after]


def build(kernel: Any, signature: tuple[Any, ...], capability: int, optimise: bool) -> NumbaBuild:
    """Compile to PTX with no driver."""
    cc = divmod(capability, 10)
    # A call to a device function asks which GPU is attached; nothing else needs one.
    stand_in = types.SimpleNamespace(compute_capability=cc)
    files: set[str] = set()
    function = _with_line_numbers(kernel.py_func, {}, files)
    with (
        mock.patch.object(dispatcher, "get_current_device", return_value=stand_in),
        contextlib.nullcontext() if optimise else _exceptions_as_asserts(),
        _short_errors(kernel),
    ):
        text, _ = cuda.compile_ptx(
            function,
            signature,
            cc=cc,
            lineinfo=True,
            opt=optimise,
            fastmath=kernel.targetoptions.get("fastmath", False),
            launch_bounds=kernel.targetoptions.get("launch_bounds"),
        )
    names = _distinct_names(sorted(files))
    by_base_name = {re.split(r"[\\/]", file)[-1]: name for file, name in names.items()}
    text = ptx.rename_files(text, lambda path: by_base_name.get(re.split(r"[\\/]", path)[-1], path))
    sources = {name: "".join(linecache.getlines(file)) for file, name in names.items()}
    return NumbaBuild(text, ptx.entries(text)[0], sources)


def assembler_report(built: NumbaBuild, arch: str) -> str:
    """What `ptxas -v` says of the PTX. Numba itself assembles only when it has a GPU."""
    options = [f"-arch={arch}", "-Xptxas=-v", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    try:
        code = built.ptx.encode()
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, code, len(code), "kernel.ptx")
        nvjitlink.complete(linker)
        log = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, log)
        return log.decode(errors="replace")
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise CompileError(log.decode(errors="replace").strip("\0\n")) from error
    finally:
        nvjitlink.destroy(linker)


def launch(kernel: Any, config: Config, arguments: Sequence[Any], device: int) -> None:
    from warpwise.jit.driver import current_stream

    with cuda.gpus[device], torch.cuda.device(device), _short_errors(kernel):
        # Everything runs on torch's stream, so there is nothing to wait for.
        arrays = [
            cuda.as_cuda_array(each.detach(), sync=False) if isinstance(each, Tensor) else each
            for each in arguments
        ]
        stream = _stream(current_stream(device), device)
        kernel[config.grid, config.block, stream, config.shared_bytes](*arrays)


@functools.cache
def _stream(handle: int, device: int) -> Any:
    return cuda.external_stream(handle) if handle else 0


@contextlib.contextmanager
def _short_errors(kernel: Any) -> Iterator[None]:
    """A typing error without the traceback through Numba's compiler."""
    try:
        with warnings.catch_warnings():
            # Lessons launch small grids on purpose.
            warnings.simplefilter("ignore", errors.NumbaPerformanceWarning)
            # numba-cuda 0.22 says this of every function in a notebook.
            warnings.filterwarnings("ignore", "Could not find source for function")
            yield
    except _numba_errors() as error:
        raise CompileError(_explained(error, kernel.py_func.__code__.co_filename)) from None
    except TypeError as error:
        if "void return type" not in str(error):
            raise
        raise CompileError(
            "a kernel cannot return a value: write the result into an output array"
        ) from None


def _explained(error: Exception, own_file: str) -> str:
    """Numba's reason and the learner's line, without the list of overloads that it tried."""
    text = _ERROR_NOISE.sub("", str(error))
    advice = [words for pattern, words in _ADVICE.items() if re.search(pattern, text)]
    reason = re.split(r"There are \d+ candidate|During: |File \"", text)[0]
    specifics = re.findall(r"specific error:\s+(?:\w+Error: )?(.*)", text)[:1]
    lines = [line.strip() for line in [*reason.splitlines(), *specifics] if line.strip()]
    # Many errors carry no location, but the instruction that Numba was working on does.
    suspects = [
        frame.f_locals.get(name)
        for frame, _ in traceback.walk_tb(error.__traceback__)
        for name in ("constraint", "inst")
    ]
    places = [place for each in (*suspects, error) if (place := getattr(each, "loc", None))]
    found = [(place.filename, place.line or 0) for place in places]
    found += [(file, int(line)) for file, line in re.findall(r"During: .* at (.*) \((\d+)\)", text)]
    own = [(file, line) for file, line in found if file == own_file]
    where = [
        f"{display_name(file)}({line}): {linecache.getline(file, line).strip()}"
        for file, line in own[-1:]
    ]
    return "\n".join([*where, *advice, *lines])


@functools.cache
def _numba_errors() -> tuple[type[Exception], ...]:
    from numba.core import errors as cpu_errors

    bytecode_error = getattr(errors, "UnsupportedBytecodeError", errors.NumbaError)
    return errors.NumbaError, cpu_errors.NumbaError, bytecode_error


def _with_line_numbers(
    function: types.FunctionType, copies: dict[int, Any], files: set[str]
) -> types.FunctionType:
    """A copy of `function` that calls fresh copies of its device functions, with line tables.

    Numba compiles a device function once and keeps it, so the originals must stay untouched.
    """

    def copy_of(value: Any) -> Any:
        if not is_jitted(value):
            return value
        if id(value) not in copies:
            copies[id(value)] = value  # recursion ends here
            options = value.targetoptions | {"lineinfo": True}
            inner = _with_line_numbers(value.py_func, copies, files)
            copies[id(value)] = dispatcher.CUDADispatcher(inner, targetoptions=options)
        return copies[id(value)]

    code, names = function.__code__, function.__globals__
    files.add(code.co_filename)
    used = {name: copy_of(names[name]) for name in code.co_names if name in names}
    closure = tuple(types.CellType(copy_of(c.cell_contents)) for c in function.__closure__ or ())
    return types.FunctionType(code, names | used, None, function.__defaults__, closure)


def _distinct_names(files: list[str]) -> dict[str, str]:
    """Device functions may stand in other cells, and every cell has the same display name."""
    names: dict[str, str] = {}
    for file in files:
        name = display_name(file)
        names[file] = f"{name} {len(names) + 1}" if name in names.values() else name
    return names


@contextlib.contextmanager
def _exceptions_as_asserts() -> Iterator[None]:
    """Make `assert` and `raise` fail as C's assert does. Numba just ends the thread, silently."""
    original = callconv.MinimalCallConv.return_user_exc

    def fail(self: Any, builder: Any, kind: Any, args: Any = None, **where: Any) -> None:
        message = str(args[0]) if args else getattr(kind, "__name__", "raise")
        text = self.context.insert_string_const_addrspace(builder, message)
        line, char_size = ir.IntType(32)(0), ir.IntType(64)(1)
        arguments = [text, text, line, text, char_size]
        signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        declared = builder.module.globals.get("__assertfail")
        builder.call(declared or ir.Function(builder.module, signature, "__assertfail"), arguments)
        original(self, builder, kind, args, **where)

    with mock.patch.object(callconv.MinimalCallConv, "return_user_exc", fail):
        yield
