"""A parsed module, with what outlives a launch: decoded functions and module-scope variables."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warpwise.emulator.errors import PtxError
from warpwise.emulator.ptx.body import parse_body
from warpwise.emulator.ptx.debug_info import DebugInfo
from warpwise.emulator.ptx.flow import Block, build_blocks
from warpwise.emulator.ptx.names import demangle
from warpwise.emulator.ptx.parser import parse_module
from warpwise.emulator.ptx.syntax import Body, Function, Module, Variable, is_literal, literal
from warpwise.emulator.values import DTYPES, constant

# Every array has a window of addresses to itself and lies in the middle of it, so that an overrun
# lands in no other array. Module-scope symbols keep theirs from one launch to the next.
WINDOW_BITS = 40
FIRST_SYMBOL_WINDOW = 1 << 20


def window_middle(window: int) -> int:
    return (window << WINDOW_BITS) + (1 << WINDOW_BITS - 1)


@dataclass(eq=False)
class Routine:
    """A function that is ready to run."""

    function: Function
    body: Body
    blocks: list[Block]
    is_debug: bool


class Program:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.symbols = [*module.variables, *module.functions]
        self._windows = {name: FIRST_SYMBOL_WINDOW + i for i, name in enumerate(self.symbols)}
        self._routines: dict[str, Routine] = {}
        self._storage: dict[str, np.ndarray] = {}
        self._shared: dict[str, list[Variable]] = {}

    @property
    def kernels(self) -> list[str]:
        """The mangled names of the kernels."""
        return [name for name, function in self.module.functions.items() if function.is_kernel]

    @cached_property
    def is_numba(self) -> bool:
        return any("NumbaEnv" in symbol for symbol in self.module.variables)

    @cached_property
    def debug_info(self) -> DebugInfo:
        return DebugInfo(self.module.sections)

    def routine(self, name: str) -> Routine:
        if name not in self._routines:
            function = self.module.functions[name]
            body = parse_body(function)
            self._routines[name] = Routine(function, body, build_blocks(body), self.module.is_debug)
        return self._routines[name]

    def address_of(self, symbol: str) -> int | None:
        return window_middle(self._windows[symbol]) if symbol in self._windows else None

    def symbol_at(self, address: int) -> str | None:
        index = (address >> WINDOW_BITS) - FIRST_SYMBOL_WINDOW
        return self.symbols[index] if 0 <= index < len(self.symbols) else None

    def variable(self, name: str) -> np.ndarray:
        """The bytes of a __device__ or __constant__ variable, to read or to write."""
        variables = self.module.variables
        if name not in variables:
            matches = [symbol for symbol in variables if demangle(symbol) == name]
            if len(matches) != 1:
                raise KeyError(f"the module has {len(matches)} variables named {name}")
            name = matches[0]
        if name not in self._storage:
            self._storage[name] = self._initial_bytes(variables[name])
        return self._storage[name]

    def shared_variables(self, kernel: str) -> list[Variable]:
        """The shared arrays of a kernel and of the functions that it names."""
        if kernel not in self._shared:
            in_module = [each for each in self.module.variables.values() if each.space == "shared"]
            found: dict[Variable, None] = {}
            functions = [kernel]
            for name in functions:
                text = self.module.functions[name].text
                words = set(re.findall(r"(?<![\w$%.])[A-Za-z_$][\w$]*", text))
                functions += sorted(words.intersection(self.module.functions) - set(functions))
                found.update(dict.fromkeys(each for each in in_module if each.name in words))
                if ".shared" in text:
                    declared = self.routine(name).body.variables.values()
                    found.update(dict.fromkeys(each for each in declared if each.space == "shared"))
            self._shared[kernel] = list(found)
        return self._shared[kernel]

    def _initial_bytes(self, variable: Variable) -> np.ndarray:
        dtype = DTYPES[variable.type]
        items = [item.strip() for item in re.split(r"[{},]", variable.initializer) if item.strip()]
        given = np.array([self._initial_item(item, dtype) for item in items], dtype).view(np.uint8)
        data = np.zeros(max(variable.size, given.size), np.uint8)
        data[: given.size] = given
        return data

    def _initial_item(self, item: str, dtype: np.dtype) -> np.generic:
        if is_literal(item) and "(" not in item:
            return literal(item, dtype)
        # An address, or one byte of it: generic(table)+8 or 0xFF00(generic(table)+8).
        match = re.fullmatch(r"(?:(0x\w+)\()?(?:generic\()?([\w$]+)\)?(?:\+(\d+))?\)?", item)
        address = self.address_of(match[2]) if match else None
        if not match or address is None:
            raise PtxError(f"cannot parse the initial value `{item}`")
        address += int(match[3] or 0)
        return constant(
            address >> int(match[1], 16).bit_length() - 8 if match[1] else address, dtype
        )


def parse(ptx: str) -> Program:
    """Reads a PTX module. A function's body is parsed, and so checked, when it is first used."""
    return Program(parse_module(ptx))
