"""The object that a traced function gets in place of each tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import torch

from warpwise.fusion.graph import FusionError, Node
from warpwise.fusion.operations import COMPARISONS

if TYPE_CHECKING:
    from warpwise.fusion.tracer import Tracer


class StandIn:
    """Has a tensor's shape and dtype but no values, and reports every use to its tracer."""

    __array_ufunc__ = None  # makes `numpy_scalar * x` come to __rmul__

    def __init__(self, tracer: Tracer, node: Node, is_input: bool = False) -> None:
        self.tracer = tracer
        self.node = node  # an in-place operation replaces it
        self.is_input = is_input

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """PyTorch calls this, instead of computing, when a function is given a stand-in."""
        kwargs = kwargs or {}
        name = func.__name__.removeprefix("special_")
        tracer = next((x.tracer for x in (*args, *kwargs.values()) if isinstance(x, cls)), None)
        if tracer is None:  # the stand-ins are in a list, as for torch.cat
            raise FusionError(f"cannot fuse {name}: it is not elementwise")
        if name.startswith("__") or func is torch.Tensor.where:  # a real tensor is on the left
            return getattr(tracer.adopt(args[0]), name)(*args[1:], **kwargs)
        return tracer.call(name, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        """Any method of a tensor, such as x.relu()."""
        if name.startswith("_") or not hasattr(torch.Tensor, name):
            raise AttributeError(f"a tensor has no attribute {name!r}")
        if not callable(getattr(torch.Tensor, name)):
            raise FusionError(f"cannot fuse a use of a tensor's .{name}")
        return partial(self.tracer.call, name, self)

    def where(self, condition: Any, other: Any) -> StandIn:
        return self.tracer.call("where", condition, self, other)

    @property
    def dtype(self) -> torch.dtype:
        return self.node.dtype

    @property
    def shape(self) -> torch.Size:
        return torch.Size(self.node.shape)

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def device(self) -> torch.device:
        tensors = self.tracer.tensors
        return next((each for each in tensors if not each.is_cpu), tensors[0]).device

    def is_floating_point(self) -> bool:
        return self.dtype.is_floating_point

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> torch.Size | int:
        return self.shape if dim is None else self.shape[dim]

    def numel(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __pos__(self) -> StandIn:
        return self

    def __invert__(self) -> StandIn:
        return self.tracer.call("bitwise_not", self)

    def __bool__(self) -> NoReturn:
        raise FusionError(
            "cannot fuse an `if`, `while`, `and`, `or`, min() or max() that depends on a tensor's "
            "values, since tracing follows one path: use torch.where, &, | or torch.maximum"
        )

    def __float__(self) -> NoReturn:
        raise FusionError(
            "cannot fuse turning a tensor into a Python number: use torch's functions, not math's"
        )

    def __getitem__(self, *index: Any) -> NoReturn:
        raise FusionError("cannot fuse indexing: slice or reshape the tensor before the call")

    __int__ = __float__
    __setitem__ = __getitem__

    def __repr__(self) -> str:
        return f"<stand-in for {self.node}>"


def _operator(name: str, reflected: bool = False) -> Callable[..., StandIn]:
    if reflected:
        return lambda self, other: self.tracer.call(name, other, self)
    return lambda self, *other: self.tracer.call(name, self, *other)


# Python's operators: x - 1 calls __sub__, 1 - x calls __rsub__, and x -= 1 calls __isub__.
for _method, _name in {
    **{name: name for name in ("add", "sub", "mul", "pow", "matmul")},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"},
}.items():
    setattr(StandIn, f"__{_method}__", _operator(_name))
    setattr(StandIn, f"__r{_method}__", _operator(_name, reflected=True))
    setattr(StandIn, f"__i{_method}__", _operator(_name + "_"))
for _method in ("neg", "abs", *COMPARISONS):
    setattr(StandIn, f"__{_method}__", _operator(_method))
