"""What a traced function may ask about a tensor, such as its shape, and what it may not."""

from collections.abc import Callable
from typing import Any

import torch

from warpwise.fusion.graph import FusionError, Proxy

# A placeholder gives the same answers to these as the tensor that it stands for.
_SHAPE_AND_DTYPE = {
    *("shape", "size", "ndim", "dim", "ndimension", "numel", "nelement", "__len__"),
    *("dtype", "is_floating_point", "is_complex", "is_signed", "itemsize", "element_size"),
    *("result_type", "layout", "is_sparse", "is_nested", "is_quantized", "__hash__", "__dir__"),
}
_DEVICE = {"device", "is_cpu", "is_cuda", "is_meta", "get_device"}
# An argument is a real tensor, and can answer these too.
_MEMORY_AND_HISTORY = {"stride", "is_contiguous", "requires_grad", "is_leaf", "grad_fn", "grad"}

_TO_A_NUMBER = "turning a tensor into a Python number: use torch's functions, not math's"
_INDEXING = "indexing: slice or reshape the tensor before the call"
_REFUSALS = {
    "__bool__": "an `if`, `while`, `and`, `or`, min() or max() that depends on a tensor's "
    "values, since tracing follows one path: use torch.where, &, | or torch.maximum",
    **dict.fromkeys(("__float__", "__int__", "__index__"), _TO_A_NUMBER),
    **dict.fromkeys(("__getitem__", "__setitem__"), _INDEXING),
}
_OPERATORS_IN_PLACE = {
    *("__set__", "__setitem__", "__ifloordiv__", "__imod__"),
    *("__iand__", "__ior__", "__ixor__", "__ilshift__", "__irshift__"),
}


def answer(
    func: Callable[..., Any], args: Any, kwargs: Any, proxy: Proxy | None, is_real: bool
) -> Any:
    """Handle a call that is no known operation. `proxy` is its first argument's, if it has one."""
    name = name_of(func)
    if name in _SHAPE_AND_DTYPE or (is_real and name in _MEMORY_AND_HISTORY):
        return func(*args, **kwargs)
    if proxy is not None and name in _DEVICE:
        return func(torch.empty(0, device=proxy.device))
    if proxy is not None and name in ("__repr__", "__format__"):
        return f"<proxy for {proxy.node}>"
    if name in _REFUSALS:
        raise FusionError(f"cannot fuse {_REFUSALS[name]}")
    if _is_property(func):
        raise FusionError(f"cannot fuse a use of a tensor's .{name}")
    raise FusionError(
        f"cannot fuse {name}: it is not one of the elementwise operations that fuse knows. "
        "Do it outside the fused function."
    )


def name_of(func: Any) -> str:
    if _is_property(func):
        return getattr(func.__self__, "__name__", "property")
    return getattr(func, "__name__", type(func).__name__)


def changes_in_place(func: Any) -> bool:
    name = getattr(func, "__name__", "")
    return name in _OPERATORS_IN_PLACE or (name.endswith("_") and not name.endswith("__"))


def _is_property(func: Any) -> bool:
    return getattr(func, "__name__", "") == "__get__"
