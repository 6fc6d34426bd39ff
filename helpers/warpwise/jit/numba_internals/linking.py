"""Joins a kernel's PTX with the CUDA C++ that it calls, into one module for the emulator.

Numba writes float16 arithmetic and `reshape` in C++, and a user may link more.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest import mock

from cuda.bindings import nvrtc as bindings
from numba import cuda
from numba.cuda.cudadrv import nvrtc

from warpwise.jit.nvrtc import CompileError

# On a GPU cudaCGGetIntrinsicHandle and cudaCGSynchronize come from libcudadevrt: machine code.
_GRID_GROUP = """
#include <cooperative_groups.h>
extern "C" __device__ unsigned long long emulatedCGGetIntrinsicHandle(int scope) { return 0; }
extern "C" __device__ int emulatedCGSynchronize(unsigned long long handle, unsigned flags) {
    cooperative_groups::this_grid().sync();
    return 0;
}
"""
_HEADER = re.compile(r"^\.(?:version|target|address_size)\b.*", re.MULTILINE)
_LINE_TABLE = re.compile(r"^\s*\.(?:file|loc)\b.*|^\s*\.section\b[^}]*\}", re.MULTILINE)
_FUNCTION = r"\.func\s+(?:\([^)]*\)\s*)?([\w$]+)"
_DECLARATION = re.compile(rf"\.extern\s+{_FUNCTION}[^;]*;")
_DEFINITION = re.compile(rf"\.(?:visible|weak)\s+{_FUNCTION}")


def uses_the_grid_group(text: str) -> bool:
    return "cudaCGGetIntrinsicHandle" in text


def link(text: str, compiled: Iterable[Any], files: Iterable[Any], cc: tuple[int, int]) -> str:
    """`compiled` is what Numba found that `text` needs; `files` are `@cuda.jit(link=...)`."""
    if any(name.startswith("NRT_") for name in _DECLARATION.findall(text)):
        raise CompileError("NUMBA_CUDA_ENABLE_NRT, which lets a kernel allocate, needs a real GPU")
    libraries = [_ptx_of(each, cc) for each in compiled]
    libraries += [_ptx_of(cuda.LinkableCode.from_path_or_obj(each), cc) for each in files]
    if uses_the_grid_group(text):
        text = text.replace("cudaCG", "emulatedCG")
        libraries.append(_compile(_GRID_GROUP, "grid_group.cu", cc))
    if "numba_attempt_nocopy_reshape" in text:
        path = Path(cuda.__file__).with_name("reshape_funcs.cu")
        libraries.append(_compile(path.read_text(), path.name, cc))
    if not libraries:
        return text
    callers_last = sorted(dict.fromkeys(libraries), key=lambda body: ".extern .func" in body)
    bodies = [_own_names(body, place) for place, body in enumerate(callers_last)]
    callees = _LINE_TABLE.sub("", _HEADER.sub("", "\n".join(bodies)))
    defined = set(_DEFINITION.findall(callees))
    # PTX wants a function defined before its first call, and one that stays outside declared once.
    whole = "\n".join([*_HEADER.findall(text), callees, _HEADER.sub("", text)])

    def if_still_needed(declaration: re.Match[str]) -> str:
        needed = declaration[1] not in defined
        defined.add(declaration[1])
        return declaration[0] if needed else ""

    return _DECLARATION.sub(if_still_needed, whole)


def _ptx_of(library: Any, cc: tuple[int, int]) -> str:
    if not isinstance(library, cuda.LinkableCode):
        return _text(library)
    if library.kind == "cu":
        return _compile(_text(library.data), library.name, cc)
    if isinstance(library, cuda.PTXSource):
        return _text(library.data)
    raise CompileError(f"{library.name} is machine code. The emulator links only .cu and .ptx.")


def _compile(source: str, name: str, cc: tuple[int, int]) -> str:
    with nvrtc_with_no_driver():
        return _text(nvrtc.compile(source, name, cc)[0])


def nvrtc_with_no_driver() -> contextlib.AbstractContextManager[Any]:
    """Numba compiles C++ through cuda.core, which asks the driver's version before it gives PTX."""
    return mock.patch.object(nvrtc, "Program", _Program)


class _Program:
    def __init__(self, source: str, language: str, options: Any) -> None:
        flags = f"-arch={options.arch}", "-rdc=true", *(f"-I{f}" for f in options.include_path)
        self._job = source, options.name, flags

    def compile(self, target: str, logs: Any) -> str:
        return _run_nvrtc(*self._job)


@functools.cache
def _run_nvrtc(source: str, name: str, flags: tuple[str, ...]) -> str:
    _, program = bindings.nvrtcCreateProgram(source.encode(), os.fsencode(name), 0, [], [])
    try:
        (status,) = bindings.nvrtcCompileProgram(program, len(flags), [*map(os.fsencode, flags)])
        kind = "PTX" if status == bindings.nvrtcResult.NVRTC_SUCCESS else "ProgramLog"
        output = bytearray(getattr(bindings, f"nvrtcGet{kind}Size")(program)[1])
        getattr(bindings, f"nvrtcGet{kind}")(program, output)
    finally:
        bindings.nvrtcDestroyProgram(program)
    if kind != "PTX":
        raise CompileError(_text(output).strip())
    return _text(output)


def _text(code: str | bytes | bytearray) -> str:
    return (code if isinstance(code, str) else code.decode(errors="replace")).rstrip("\0")


def _own_names(library: str, place: int) -> str:
    """Every module calls its first string `$str`."""
    return library.replace("$str", f"$library{place}_str")
