# A tracer: proxies for tensors, which compute nothing and write down what is done to them.
# Python does the parsing, and runs any loops and calls. The list comes out in a workable order,
# because an operand has to exist before anything can be done to it.
import numpy as np

from warpwise.fusion import Graph, Node


def record(nodes, op, *operands):
    used = []
    for operand in operands:
        if isinstance(operand, Proxy):
            used.append(operand.node)
        else:
            # The list only grows, so its length is a name that nothing has yet.
            nodes.append(Node(f"t{len(nodes)}", "constant", value=float(operand)))
            used.append(nodes[-1])
    shape = np.broadcast_shapes(*[node.shape for node in used])
    nodes.append(Node(f"t{len(nodes)}", op, tuple(node.name for node in used), shape))
    return Proxy(nodes, nodes[-1])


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

    def __sub__(self, other):
        return record(self.nodes, "sub", self, other)

    # For 1 - x, Python calls x.__rsub__(1): self is the second operand.
    def __rsub__(self, other):
        return record(self.nodes, "sub", other, self)

    def __truediv__(self, other):
        return record(self.nodes, "div", self, other)

    def __rtruediv__(self, other):
        return record(self.nodes, "div", other, self)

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
