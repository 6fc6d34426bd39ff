"""Runs a function on stand-ins for its tensors, and records what it does to them as a graph."""

import ctypes
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from warpwise.fusion.graph import FusionError, Graph, Node, Number, Shape, dtype_name
from warpwise.fusion.operations import COMPARISONS, COMPUTED_AS, HALVES, operation
from warpwise.fusion.spellings import SPELLINGS
from warpwise.fusion.stand_in import StandIn

Operand = StandIn | Number


class Trace(NamedTuple):
    graph: Graph
    tensors: list[Tensor]  # one for each "input" node: the arguments, then any captured tensors
    scalars: list[Number]  # one for each "scalar" node
    returns: type  # Tensor, tuple or list


def trace(
    fn: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    constants: bool = True,
) -> Trace:
    """Record one call. Python numbers become "constant" nodes, or else "scalar" nodes."""
    tracer = Tracer(constants)
    code = getattr(fn, "__code__", None)
    names = dict(
        enumerate(code.co_varnames[inspect.ismethod(fn) : code.co_argcount] if code else ())
    )

    def replace(value: Any, name: str) -> Any:
        return tracer.input(value, name) if isinstance(value, Tensor) else value

    result = fn(
        *[replace(value, names.get(place, "")) for place, value in enumerate(args)],
        **{name: replace(value, name) for name, value in kwargs.items()},
    )
    returns = list if isinstance(result, list) else tuple if isinstance(result, tuple) else Tensor
    outputs = [result] if returns is Tensor else result
    if not outputs or not all(isinstance(output, StandIn | Tensor) for output in outputs):
        raise FusionError(f"a fused function must return one or more tensors, not {result!r}")
    output_names = tuple(tracer.adopt(output).node.name for output in outputs)
    # The kernel reads its inputs after the function has returned, not when the function used them.
    if list(map(_version, tracer.tensors)) != tracer.versions:
        raise FusionError("cannot fuse a function that changes in place a tensor that it reads")
    return Trace(Graph(tuple(tracer.nodes), output_names), tracer.tensors, tracer.scalars, returns)


class Tracer:
    def __init__(self, constants: bool) -> None:
        self.nodes: list[Node] = []
        self.tensors: list[Tensor] = []
        self.versions: list[int] = []
        self.scalars: list[Number] = []
        self._constants = constants
        self._grad_enabled = torch.is_grad_enabled()
        self._inputs: dict[int, StandIn] = {}  # by the id of a captured tensor
        self._floats: dict[tuple[int, torch.dtype], tuple[float, Node]] = {}

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> StandIn:
        """Handle one call of a PyTorch function or method, given by name."""
        in_place = kwargs.pop("inplace", False) or name.endswith("_")
        spelling = SPELLINGS.get(name.removesuffix("_"))
        if spelling is None:
            raise FusionError(
                f"cannot fuse {name}: it is not one of the elementwise operations that fuse knows. "
                "Do it outside the fused function."
            )
        self.check_grad_mode()
        if "input" in kwargs and not args and "condition" not in kwargs:
            args = (kwargs.pop("input"),)
        args = tuple(self.adopt(value) for value in args)
        kwargs = {key: self.adopt(value) for key, value in kwargs.items()}
        try:
            result = spelling(self, *args, **kwargs)
        except TypeError as error:
            if isinstance(error, FusionError):
                raise
            shown = ["tensor" if isinstance(value, StandIn) else repr(value) for value in args]
            shown += [f"{key}=..." for key in kwargs]
            raise FusionError(f"cannot fuse {name}({', '.join(shown)})") from error
        return self._overwrite(name, args[0], result) if in_place else result

    def check_grad_mode(self) -> None:
        if torch.is_grad_enabled() != self._grad_enabled:
            raise FusionError("cannot fuse a change of grad mode: put no_grad around the call")

    def record(self, op: str, *operands: Operand) -> StandIn:
        """Add one operation, after converting its operands to the type that it computes in."""
        dtype = self.result_dtype(op, *operands)
        compares = op in COMPARISONS
        common = self.result_dtype("mul", *operands) if compares else dtype
        how = operation(op)
        if (how.on_floats if common.is_floating_point else how.on_integers) is None:
            raise FusionError(f"cannot fuse {op} on {dtype_name(common)}")
        nodes = [
            # A condition stays a bool, whatever the type of the values that it chooses between.
            self._convert(x, torch.bool if op == "where" and place == 0 else common, compares)
            for place, x in enumerate(operands)
        ]
        return StandIn(self, self._add(op, nodes, _broadcast(op, nodes), dtype))

    def result_dtype(self, op: str, *operands: Operand) -> torch.dtype:
        kinds: tuple[Any, ...] = tuple(
            (x.dtype, x.ndim > 0) if isinstance(x, StandIn) else type(x) for x in operands
        )
        return _ask_pytorch(op, kinds, torch.get_default_dtype())

    def input(self, tensor: Tensor, name: str = "") -> StandIn:
        # The name will be part of C++ identifiers, and must not be one that the compiler makes up.
        if not re.fullmatch(r"(?!(t|in|out)\d+$)[A-Za-z]\w*", name, re.ASCII):
            name = f"in{len(self.tensors)}"
        if tensor.dtype not in COMPUTED_AS or tensor.layout != torch.strided:
            kind = tensor.dtype if tensor.layout == torch.strided else tensor.layout
            raise FusionError(f"cannot fuse {name}: {kind} tensors are not supported")
        self.tensors.append(tensor)
        self.versions.append(_version(tensor))
        self.nodes.append(Node(name, "input", (), tuple(tensor.shape), tensor.dtype))
        return StandIn(self, self.nodes[-1], is_input=True)

    def adopt(self, value: Any) -> Any:
        """Make a real tensor that the function found for itself into one more input."""
        if isinstance(value, Tensor):
            if id(value) not in self._inputs:
                self._inputs[id(value)] = self.input(value)
            return self._inputs[id(value)]
        if isinstance(value, StandIn) and value.tracer is not self:
            raise FusionError("cannot fuse a value that was kept from an earlier call")
        return value.item() if isinstance(value, np.generic) else value

    def cast(self, x: StandIn, dtype: torch.dtype) -> StandIn:
        if dtype not in COMPUTED_AS:
            raise FusionError(f"cannot fuse a conversion to {dtype}")
        if x.dtype == dtype:
            return x
        return StandIn(self, self._add("cast", [x.node], x.node.shape, dtype))

    def copy(self, x: StandIn) -> StandIn:
        return StandIn(self, x.node)

    def fill(self, like: StandIn, value: Operand, dtype: torch.dtype | None = None) -> StandIn:
        dtype = dtype or like.dtype
        if isinstance(value, StandIn):
            return self.cast(value, dtype)
        number = self._number(value, dtype, exactly=True)
        return StandIn(self, self._add("fill", [number], like.node.shape, dtype))

    def _overwrite(self, name: str, target: StandIn, result: StandIn) -> StandIn:
        if target.is_input:
            raise FusionError(
                f"cannot fuse {name} in place on the input {target.node.name}: a fused function "
                "leaves its inputs unchanged, so return the new value instead"
            )
        if result.shape != target.shape or not torch.can_cast(result.dtype, target.dtype):
            raise FusionError(f"the result of {name} does not fit the tensor that it overwrites")
        target.node = self.cast(result, target.dtype).node
        return target

    def _convert(self, x: Operand, dtype: torch.dtype, exactly: bool) -> Node:
        """Arithmetic keeps float's precision for 16-bit dtypes; a comparison rounds `exactly`."""
        if not isinstance(x, StandIn):
            return self._number(x, dtype, exactly)
        if exactly or COMPUTED_AS[x.dtype] != COMPUTED_AS[dtype]:
            return self.cast(x, dtype).node
        return x.node

    def _number(self, number: Number, dtype: torch.dtype, exactly: bool) -> Node:
        if dtype in HALVES and not exactly:
            dtype = torch.float32
        if self._constants:
            return self._add("constant", [], (), dtype, _rounded(number, dtype))
        # One float used twice is one parameter. Merging numbers that are merely equal would make
        # the graph depend on their values. Holding the float keeps its id from being reused.
        key = (id(number), dtype)
        if key in self._floats:
            return self._floats[key][1]
        self.scalars.append(_rounded(number, dtype))
        node = self._add("scalar", [], (), dtype)
        if isinstance(number, float):
            self._floats[key] = (number, node)
        return node

    def _add(
        self,
        op: str,
        operands: list[Node],
        shape: Shape,
        dtype: torch.dtype,
        value: Number | None = None,
    ) -> Node:
        name = f"t{len(self.nodes) - len(self.tensors)}"
        self.nodes.append(Node(name, op, tuple(x.name for x in operands), shape, dtype, value))
        return self.nodes[-1]


@cache
def _ask_pytorch(op: str, kinds: tuple[Any, ...], default_dtype: torch.dtype) -> torch.dtype:
    """Find a result's dtype by trying the operation on one element, so the rules are PyTorch's.

    A kind is a Python number's type, or a tensor's dtype and whether it has any dimensions.
    `default_dtype` is here because the answer, which is cached, depends on it.
    """
    examples = []
    for kind in kinds:
        if isinstance(kind, tuple):
            examples.append(torch.ones((1,) if kind[1] else (), dtype=kind[0], device="cpu"))
        elif issubclass(kind, Number):
            examples.append(kind(1))
        else:
            raise FusionError(f"cannot fuse {op} with a {kind.__name__}: use tensors and numbers")
    try:
        with torch.autocast("cpu", enabled=False):
            return operation(op).pytorch(*examples).dtype
    except RuntimeError as error:
        raise FusionError(f"cannot fuse {op}, since PyTorch refuses it: {error}") from None


def _version(tensor: Tensor) -> int:
    """Counts the changes made to a tensor in place, where PyTorch keeps count."""
    return 0 if tensor.is_inference() else tensor._version


def _broadcast(op: str, operands: list[Node]) -> Shape:
    shapes = [node.shape for node in operands if node.shape]
    if len(set(shapes)) <= 1:
        return shapes[0] if shapes else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"{op} cannot broadcast shapes {listed}") from None


def _rounded(number: Number, dtype: torch.dtype) -> Number:
    """The number as this dtype holds it. A float32 stays as written unless it overflows."""
    if dtype == torch.float32:
        nearest = ctypes.c_float(number).value
        return float(number) if 0 < abs(nearest) < float("inf") else nearest
    is_float = isinstance(number, float) or dtype.is_floating_point
    widest = torch.float64 if is_float else torch.int64
    return torch.tensor(number, dtype=widest, device="cpu").to(dtype).item()
