"""What every kind of kernel is written with.

Sizes and strides are parameters, never part of the text, so one compile serves many shapes.
"""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from warpwise.fusion.codegen.expressions import expression, literal
from warpwise.fusion.eager import Backend
from warpwise.fusion.graph import Node
from warpwise.fusion.indexing import Guard, Index
from warpwise.fusion.loops import Access, LoopNest, Store
from warpwise.fusion.operations import COMPUTED_AS, OWN_OPERATIONS, STORED_AS
from warpwise.fusion.schedule import Schedule
from warpwise.jit.divmod import fast_divmod

# 32-bit index arithmetic is several times cheaper than 64-bit. Using half its range leaves room
# for the last block's spare threads.
NARROW_INDEX_LIMIT = 2**31
LEAVES = ("load", "index", "inside")  # the steps that depend on where a thread is
PARAMETERS = ("scalar", "count")
Lines = list[str]


class Kernel(NamedTuple):
    """The pieces of a kernel's source."""

    schedule: Schedule
    headers: list[str]
    own_operations: list[str]  # the definitions of those that a user added
    constants: Lines
    functions: Lines
    attributes: str
    parameters: dict[str, Any]  # each declaration, with its argument
    body: Lines


class Writer:
    def __init__(
        self, nest: LoopNest, schedule: Schedule, values: Mapping[str, Any], backend: Backend
    ) -> None:
        self.nest, self.schedule, self._values, self._backend = nest, schedule, values, backend
        self.loads = [step for step in nest.steps if step.op == "load"]
        self.column = "i" if nest.space.kind == "flat" else "column"  # its name in the source
        self._dtypes = {step.name: step.dtype for step in nest.steps}
        # A float's literal has the right type as it is, so it needs no variable.
        self.literals = {
            step.name: literal(step.value, step.dtype)
            for step in nest.steps
            if step.op == "constant" and COMPUTED_AS[step.dtype] == "float" and step.value > 0
        }
        self._parameters: dict[str, Any] = {}
        self._numbers: dict[tuple[str, int], str] = {}

        accesses = [step.value for step in self.loads] + [each.access for each in nest.stores]
        tensors = [values[each.buffer] for each in accesses]
        reach = max(nest.largest, *map(_reach, tensors))
        self._is_wide = reach >= NARROW_INDEX_LIMIT
        # A `const __restrict__` pointer rules out dependent launch. That is worth it only where a
        # row's single elements are loaded between its stores, and should be moved ahead of them.
        along = [step.value for step in self.loads if step.value.uses("column")]
        is_restricted = nest.space.kind == "rows" and not all(map(self.is_vector, along))
        loaded = "const {}*" + " __restrict__" * is_restricted
        for place, (access, tensor) in enumerate(zip(accesses, tensors, strict=True)):
            kind = loaded if place < len(self.loads) else "{}* __restrict__"
            self._parameters[f"{kind.format(STORED_AS[tensor.dtype])} {access.buffer}_ptr"] = tensor
        for step in nest.steps:
            if step.op in PARAMETERS:
                value = values[step.name] if step.op == "scalar" else step.value
                self._parameters[f"{COMPUTED_AS[step.dtype]} {step.name}"] = value

    def declare(self, name: str, number: int, *, also_a_stride: bool = False) -> None:
        self._parameters[f"Index {name}"] = number
        if also_a_stride:
            self._numbers["stride", number] = name

    def kernel(
        self, constants: Lines, functions: Lines, body: Lines, attributes: str = ""
    ) -> Kernel:
        headers = ["functions", "views"]
        if self.nest.space.kind not in ("flat", "tiles"):
            headers.append("reductions")
        ops = dict.fromkeys(step.op for step in self.nest.steps)
        own = [OWN_OPERATIONS[op].definition for op in ops if op in OWN_OPERATIONS]
        constants = [
            f"using Index = {'unsigned long long' if self._is_wide else 'unsigned'};",
            f"constexpr int WIDTH = {self.schedule.width};  // elements in a vector",
            *constants,
        ]
        return Kernel(
            self.schedule, headers, own, constants, functions, attributes, self._parameters, body
        )

    def text(self, what: Index | Guard, **variables: str) -> str:
        return what.text(self._spell, **{"column": self.column} | variables)

    def expression(self, step: Node, operands: Sequence[str]) -> str:
        is_rounded = step.name in self.nest.rounded
        operands = [self.literals.get(name, name) for name in operands]
        return expression(step, operands, self._dtypes, self._backend, is_rounded)

    def is_vector(self, access: Access, along: str = "column") -> bool:
        """Whether one instruction can move a whole vector."""
        width, tensor = self.schedule.width, self._values[access.buffer]
        if self.schedule.is_unaligned and access.address != self.nest.space.element:
            return False
        if width == 1:
            return access.uses(along)
        return (
            (self.schedule.is_unaligned or access.address.is_vector(along, width))
            and tensor.data_ptr() % (width * tensor.itemsize) == 0
            and all(guard.is_uniform(along, width) for guard in access.guards)
        )

    def pointer(self, access: Access, **variables: str) -> str:
        address = self.text(access.address, **variables)
        # Unsigned arithmetic may wrap around on its way, so it is finished before the addition.
        return f"{access.buffer}_ptr + " + (f"({address})" if " " in address else address)

    def load_vector(self, access: Access, only_if: str = "") -> str:
        if condition := " && ".join(filter(None, [only_if, self._condition(access)])):
            return f"load_pack_if<WIDTH>({condition}, {self.pointer(access)})"
        return f"load_pack<WIDTH>({self.pointer(access)})"

    def store_vector(self, access: Access, vector: str) -> str:
        return self._guarded(access, f"store_pack({self.pointer(access)}, {vector});")

    def leaf(self, step: Node, k: str = "") -> str:
        """Its value for one element: element `k` of the thread's vector, if that is given."""
        if step.op == "inside":
            return self._test(step.value, k)
        if step.op == "index":
            return self._at(step.value, k)
        element = self.element(step.value, k)
        if step.value.guards:
            return f"{self._condition(step.value, k)} ? {element} : ({STORED_AS[step.dtype]})0.0f"
        return element

    def element(self, access: Access, k: str = "") -> str:
        return f"{access.buffer}_ptr[{self._at(access.address, k)}]"

    def store_element(self, access: Access, value: str, k: str = "") -> str:
        return self._guarded(access, f"{self.element(access, k)} = {value};", k)

    def name_of(self, store: Store) -> str:
        """Its buffer's, with a number where several stores fill one buffer."""
        sharing = [each for each in self.nest.stores if each.access.buffer == store.access.buffer]
        return store.access.buffer + (f"_{sharing.index(store)}" if len(sharing) > 1 else "")

    def _at(self, index: Index, k: str) -> str:
        step = index.step("column", self.schedule.width) if k else 0
        if step is None:  # the vector straddles rows, so each element needs its own divisions
            return self.text(index, column=f"{self.column} + {k}")
        if step == 0:
            return self.text(index)
        return f"{self.text(index)} + {k}" + (
            f" * {self._spell('stride', step)}" if step > 1 else ""
        )

    def _test(self, guard: Guard, k: str) -> str:
        if not k or guard.is_uniform("column", self.schedule.width):
            return self.text(guard)
        return self.text(guard, column=f"{self.column} + {k}")

    def _condition(self, access: Access, k: str = "") -> str:
        return " && ".join(self._test(guard, k) for guard in access.guards)

    def _guarded(self, access: Access, statement: str, k: str = "") -> str:
        return f"if ({self._condition(access, k)}) {statement}" if access.guards else statement

    def _spell(self, role: str, number: int) -> str:
        """The parameter that holds a number: size0, stride1 and so on."""
        if (role, number) not in self._numbers:
            taken = sum(name.startswith(role) for name in self._numbers.values())
            name = self._numbers[role, number] = f"{role}{taken}"
            if role == "size" and not self._is_wide:
                self._parameters[f"FastDivmod {name}"] = fast_divmod(number)
            else:
                self.declare(name, number)
        return self._numbers[role, number]


def vector_of(load: Node) -> str:
    """The name of the vector that a load's value is an element of."""
    return "_vector".join(load.name.rsplit("_i", 1))


def indented(lines: Iterable[str]) -> Lines:
    return [line if line.startswith("#") else textwrap.indent(line, "    ") for line in lines]


def block(opening: str, body: Iterable[str]) -> Lines:
    return [f"{opening} {{", *indented(body), "}"]


def for_each_element(body: Iterable[str]) -> Lines:
    return ["#pragma unroll", *block("for (int k = 0; k < WIDTH; ++k)", body)]


def call(function: str, arguments: list[str], ending: str) -> Lines:
    """On as many lines as it needs."""
    lines = [f"{function}("]
    for argument in arguments:
        if len(lines[-1] + argument) > 86 and not lines[-1].endswith("("):
            lines[-1] = lines[-1].rstrip()
            lines.append(" " * (len(function) + 1))
        lines[-1] += f"{argument}, "
    return [*lines[:-1], lines[-1].removesuffix(", ") + ")" + ending]


def _reach(tensor: Tensor) -> int:
    return sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
