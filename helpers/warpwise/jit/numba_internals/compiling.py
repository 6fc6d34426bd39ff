"""Compiles a Numba kernel to PTX, with no driver."""

import contextlib
import dis
import linecache
import re
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

from cuda.bindings import nvjitlink
from llvmlite import ir
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.core import callconv
from numba.cuda.misc.firstlinefinder import FindDefFirstLine

from warpwise.jit import ptx
from warpwise.jit.config import MAX_THREADS
from warpwise.jit.numba_internals import linking
from warpwise.jit.numba_internals.errors import short_errors
from warpwise.jit.nvrtc import CompileError
from warpwise.jit.source import display_name

Signature = tuple[Any, ...]  # Numba's type for each parameter


@dataclass(frozen=True, eq=False)
class NumbaBuild:
    ptx: str
    entry: str
    sources: dict[str, str]
    cooperative: bool  # it uses cuda.cg.this_grid(), so Numba launches it that way unasked


def is_jitted(value: object) -> bool:
    return isinstance(value, dispatcher.CUDADispatcher)


def is_kernel(value: Any) -> bool:
    return is_jitted(value) and not value.targetoptions.get("device")


def declared_signatures(function: Any) -> list[Signature]:
    """Those given to `@cuda.jit(...)`. With none, Numba compiles for whatever it is passed."""
    return [] if function._can_compile else list(function.overloads)


def most_threads(kernel: Any) -> int:
    """In a block, by `@cuda.jit(launch_bounds=...)`."""
    bounds = kernel.targetoptions.get("launch_bounds") or MAX_THREADS
    return bounds if isinstance(bounds, int) else bounds[0]


def build(kernel: Any, signature: Signature, capability: int, optimise: bool) -> NumbaBuild:
    cc = divmod(capability, 10)
    options = kernel.targetoptions
    # A call to a device function asks which GPU is attached.
    stand_in = types.SimpleNamespace(compute_capability=cc)
    checks = options.get("debug") or not optimise
    files: set[str] = set()
    with (
        mock.patch.object(dispatcher, "get_current_device", return_value=stand_in),
        _exceptions_as_asserts() if checks else contextlib.nullcontext(),
        _empty_bodies_allowed(),
        linking.nvrtc_with_no_driver(),
        short_errors(),
    ):
        (text, *libraries), _ = cuda.compile_all(
            _with_line_numbers(kernel.py_func, {}, files),
            signature,
            device=False,
            abi="numba",
            output="ptx",
            cc=cc,
            lineinfo=True,
            opt=optimise and options.get("opt", True),
            fastmath=options.get("fastmath", False),
            launch_bounds=options.get("launch_bounds"),
        )
    if options.get("extensions"):
        raise CompileError("@cuda.jit(extensions=...) prepares arguments for a real GPU only")
    names = _distinct_names(sorted(files))
    by_base_name = {re.split(r"[\\/]", file)[-1]: name for file, name in names.items()}
    text = ptx.rename_files(text, lambda path: by_base_name.get(re.split(r"[\\/]", path)[-1], path))
    sources = {name: "".join(linecache.getlines(file)) for file, name in names.items()}
    linked = linking.link(text, libraries, options.get("link") or (), cc)
    return NumbaBuild(linked, ptx.entries(text)[0], sources, linking.uses_the_grid_group(text))


def resources(text: str, entry: str, arch: str) -> ptx.Resources:
    """What `ptxas -v` says of the PTX. Numba itself assembles only when it has a GPU."""
    options = [f"-arch={arch}", "-Xptxas=-v", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    try:
        code = text.encode()
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, code, len(code), "kernel.ptx")
        nvjitlink.complete(linker)
        log = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, log)
        return ptx.resources(log.decode(errors="replace"), entry)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise CompileError(log.decode(errors="replace").strip("\0\n")) from error
    finally:
        nvjitlink.destroy(linker)


def _with_line_numbers(
    function: types.FunctionType, copies: dict[int, Any], files: set[str]
) -> types.FunctionType:
    """A copy of `function` that calls fresh copies of its device functions, with line tables.

    Numba compiles a device function once and keeps it, so the originals must stay untouched.
    """

    def copy_of(name: str, value: Any) -> Any:
        if hasattr(type(value), "__cuda_array_interface__"):
            raise CompileError(
                f"{function.__name__} uses the array {name} from outside it, and the emulator "
                f"reaches only a kernel's arguments: pass {name} as one."
            )
        if not is_jitted(value):
            return value
        if id(value) not in copies:
            copies[id(value)] = value  # recursion ends here
            inner = _with_line_numbers(value.py_func, copies, files)
            copies[id(value)] = _like(value, inner)
        return copies[id(value)]

    code, names = function.__code__, function.__globals__
    files.add(code.co_filename)
    used = {name: copy_of(name, names[name]) for name in _globals_read(code) if name in names}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(types.CellType(copy_of(name, cell.cell_contents)) for name, cell in cells)
    return types.FunctionType(code, names | used, None, function.__defaults__, closure)


def _globals_read(code: types.CodeType) -> set[str]:
    """Unlike `co_names`, without attributes: `x.size` is no use of a global called `size`."""
    return {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}


def _like(original: Any, function: types.FunctionType) -> Any:
    """`function` as a device function with the options and signatures of `original`."""
    options = original.targetoptions | {"lineinfo": True, "debug": False}
    copy = dispatcher.CUDADispatcher(function, targetoptions=options)
    if signatures := declared_signatures(original):
        for each in signatures:
            copy.compile_device(each, original.overloads[each].signature.return_type)
        copy.disable_compile()
    return copy


def _empty_bodies_allowed() -> contextlib.AbstractContextManager[Any]:
    """For its line table Numba looks for the statement after the docstring, even with none."""
    original = FindDefFirstLine.visit_FunctionDef

    def visit(self: Any, node: Any) -> None:
        with contextlib.suppress(IndexError):
            original(self, node)

    return mock.patch.object(FindDefFirstLine, "visit_FunctionDef", visit)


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
