"""What a function computes, as data: a list of steps, each using the results of earlier ones."""

from typing import NamedTuple

import torch

Number = bool | int | float
Shape = tuple[int, ...]


class FusionError(TypeError):
    """The function does something that cannot be part of an elementwise kernel."""


class Node(NamedTuple):
    """One step. Three kinds of step have no operands:

    "input" is a tensor, "constant" is a number written into the kernel's source, and "scalar" is
    a number passed to the kernel, which can therefore change without a new compile.
    """

    name: str
    op: str
    operands: tuple[str, ...] = ()  # the names of earlier nodes
    shape: Shape = ()
    dtype: torch.dtype = torch.float32
    value: Number | None = None  # a constant's value

    def __str__(self) -> str:
        if self.op == "constant":
            return f"{self.name} = {self.value!r}"
        return f"{self.name} = {self.op}({', '.join(map(str, self.operands))})"


class Proxy(NamedTuple):
    """What stands for a tensor while a graph is built: its node, and where PyTorch would put it."""

    node: Node
    device: torch.device

    @property
    def dtype(self) -> torch.dtype:
        return self.node.dtype

    @property
    def is_cpu_scalar(self) -> bool:
        return not self.node.shape and self.device.type == "cpu"


class Graph(NamedTuple):
    nodes: tuple[Node, ...]  # each comes after its operands
    outputs: tuple[str, ...]

    def node(self, name: str) -> Node:
        return {node.name: node for node in self.nodes}[name]

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.op == "input"]

    def __repr__(self) -> str:
        width = max((len(str(node)) for node in self.nodes), default=0)
        lines = [
            f"{node!s:{width}}  # {dtype_name(node.dtype)}{list(node.shape) or ''}"
            for node in self.nodes
        ]
        return "\n".join([*lines, f"return {', '.join(self.outputs)}"])


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
