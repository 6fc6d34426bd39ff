# trace(fn, {"x": (3, 4), "w": (4,)}) calls fn on proxies of those shapes, and returns its Graph.
# fn may use + - * / with a number on either side, and exp, tanh, relu and the tanh form of gelu.
import numpy as np

from warpwise.fusion import Graph, Node


def record(nodes, op, *operands):
    # TODO: append one Node for `op` to `nodes`, and return a Proxy for it.
    # - Node(name, op, operands, shape): a new name, and a tuple of its operands' names.
    # - An operand that is a number first needs its own Node(name, "constant", value=float(...)).
    # - np.broadcast_shapes(*shapes) gives the shape of the result.
    raise NotImplementedError


class Proxy:
    def __init__(self, nodes, node):
        self.nodes = nodes  # the list that every proxy of this trace shares
        self.node = node  # the node whose result this one stands for

    def __add__(self, other):  # self + other
        return record(self.nodes, "add", self, other)

    def __radd__(self, other):  # other + self, when other is a plain number
        return record(self.nodes, "add", other, self)

    def __mul__(self, other):
        return record(self.nodes, "mul", self, other)

    def __rmul__(self, other):
        return record(self.nodes, "mul", other, self)

    # TODO: subtraction ("sub") and division ("div"), whose method is called __truediv__.

    @classmethod
    def __torch_function__(cls, func, types, args, kwargs=None):  # torch.exp(x), F.gelu(x)...
        op = func.__name__
        if op == "gelu" and kwargs == {"approximate": "tanh"}:
            op = "gelu_tanh"
        if op not in ("exp", "tanh", "relu", "gelu_tanh"):
            raise TypeError(f"cannot fuse {op}")
        return record(args[0].nodes, op, args[0])


def trace(fn, shapes):
    nodes = [Node(name, "input", shape=tuple(shape)) for name, shape in shapes.items()]
    result = fn(*[Proxy(nodes, node) for node in nodes])
    outputs = result if isinstance(result, tuple) else (result,)
    return Graph(tuple(nodes), tuple(output.node.name for output in outputs))
