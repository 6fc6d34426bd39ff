"""Cuts a failure of Numba's compiler down to the learner's line, advice and Numba's reason."""

import contextlib
import linecache
import re
import traceback
import types
import warnings
from collections.abc import Iterator
from pathlib import Path

import numba
from numba import cuda
from numba.cuda.core import errors

from warpwise.jit import numba_advice
from warpwise.jit.nvrtc import CompileError
from warpwise.jit.source import display_name

_NOISE = re.compile(r"\x1b\[[\d;]*m|Failed in cuda mode pipeline.*\n|During: Pass .*| at 0x\w+")
_NUMBAS_FOLDERS = [Path(each.__file__).resolve().parent for each in (numba, cuda)]
# Every compilation passes through one of these, whatever kind of exception it ends in.
_COMPILING = ("compile_cuda", "_compile_pyfunc_with_fixup")
_WORKING_ON = ("constraint", "inst", "stmt")


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """A CompileError in place of a traceback through Numba's compiler."""
    try:
        with warnings.catch_warnings():
            # Lessons launch small grids on purpose.
            warnings.simplefilter("ignore", errors.NumbaPerformanceWarning)
            # numba-cuda 0.22 says this of every function in a notebook.
            warnings.filterwarnings("ignore", "Could not find source for function")
            yield
    except Exception as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if not any(frame.f_code.co_name in _COMPILING for frame in frames):
            raise
        raise CompileError(_explained(error, frames)) from None


def _explained(error: Exception, frames: list[types.FrameType]) -> str:
    """Without the list of overloads that Numba tried."""
    text = _NOISE.sub("", str(error))
    reason = re.split(r"There are \d+ candidate|During: |File \"", text)[0]
    specifics = re.findall(r"specific error:\s+(?:\w+Error: )?(.*)", text)[:1]
    lines = [line.strip() for line in [*reason.splitlines(), *specifics] if line.strip()]
    function = _function_being_compiled(frames)
    file, number = _place(error, text, frames, function)
    line = linecache.getline(file, number).strip()
    where = f"{display_name(file)}({number}): {line}"
    if advice := numba_advice.for_error(text, line):
        return "\n".join([where, advice, "", "In Numba's words:", *lines])
    return "\n".join([where, *lines])


def _function_being_compiled(frames: list[types.FrameType]) -> types.FunctionType:
    return next(frame.f_locals["pyfunc"] for frame in frames if frame.f_code.co_name in _COMPILING)


def _place(
    error: Exception, text: str, frames: list[types.FrameType], function: types.FunctionType
) -> tuple[str, int]:
    # An error in a device function is quoted by its caller's, so the first place is the innermost.
    found = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', text)]
    found += [(file, int(line)) for file, line in re.findall(r"During: .* at (.*) \((\d+)\)", text)]
    # Many errors carry no location, but the instruction that Numba was working on does.
    suspects = [frame.f_locals.get(name) for frame in reversed(frames) for name in _WORKING_ON]
    places = [place for each in (error, *suspects) if (place := getattr(each, "loc", None))]
    found += [(place.filename, place.line or 0) for place in places]
    own = [
        (file, line)
        for file, line in found
        if linecache.getline(file, line) and not _is_numbas(file)
    ]
    code = function.__code__
    if "void return type" in text:
        lines = sorted({line for *_, line in code.co_lines() if line})
        own = [(code.co_filename, n) for n in lines if _returns_a_value(code.co_filename, n)]
    return own[0] if own else (code.co_filename, code.co_firstlineno)


def _is_numbas(file: str) -> bool:
    return any(Path(file).resolve().is_relative_to(folder) for folder in _NUMBAS_FOLDERS)


def _returns_a_value(file: str, number: int) -> bool:
    return re.search(r"^[^#]*\breturn +(?!None)[^#\s]", linecache.getline(file, number)) is not None
