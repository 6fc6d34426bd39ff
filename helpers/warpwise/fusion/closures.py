"""Decides whether one trace of a function can stand for later calls.

A function that reads a global, a closure or an object's attribute may compute something else
next time. Watching all of that for changes is hard, and tracing again is cheap. So a trace is
reused only when the bytecode shows that the function reads nothing that can change.
"""

import dis
import math
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
import torch.nn.functional as F

from warpwise.fusion.graph import dtype_name
from warpwise.fusion.operations import STORED_AS
from warpwise.fusion.spellings import SPELLINGS

IMMUTABLE = (bool, int, float, str, type(None), torch.dtype)

_MODULES = (torch, torch.nn, F, math)
_BUILTINS = {"abs", "float", "int", "len", "max", "min", "pow", "range", "sum", "tuple"}
_ATTRIBUTES = {
    *SPELLINGS,
    *(name + "_" for name in SPELLINGS),
    *(name for name in dir(math) if not name.startswith("_")),
    *map(dtype_name, STORED_AS),
    *("nn", "functional", "special", "shape", "dtype", "ndim", "dim", "size", "numel"),
}


def fixed_globals(fn: Callable[..., Any]) -> dict[str, ModuleType | None] | None:
    """The global names that fn reads, if they are all it reads and are all libraries.

    The caller must still check that each name keeps its value, where None means a builtin that
    no global hides. Any other function gives None.
    """
    if not isinstance(fn, FunctionType) or fn.__closure__:
        return None
    defaults = [*(fn.__defaults__ or ()), *(fn.__kwdefaults__ or {}).values()]
    if not all(type(value) in IMMUTABLE for value in defaults):
        return None
    found = {}
    for instruction in _instructions(fn.__code__):
        name = instruction.argval
        if instruction.opname == "LOAD_GLOBAL":
            found[name] = fn.__globals__.get(name)
            is_builtin = name in _BUILTINS and name not in fn.__globals__
            if not is_builtin and not any(found[name] is module for module in _MODULES):
                return None
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            if name not in _ATTRIBUTES:
                return None
        elif instruction.opcode in dis.hasname:  # an import, or a store to a global or attribute
            return None
    return found


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # an inner function or a comprehension
            yield from _instructions(constant)
