"""`accelerate`: traces a model with torch.fx, and swaps in our modules where patterns match."""

import copy
import inspect
from collections.abc import Iterator
from types import MethodType
from typing import TypeVar

import torch
from torch import fx, nn

from warpwise.nn.fallback import FusedModule
from warpwise.nn.layers import has_hooks
from warpwise.nn.patterns import Match, find_matches

Model = TypeVar("Model", bound=nn.Module)


def accelerate(model: Model, *, verbose: bool = True) -> Model:
    """A copy of `model` that runs the course's kernels where it can. Prints what it replaced.

    It fuses each convolution with the instance norm after it, and with any nearest upsampling,
    padding, residual sum and ReLU around the two. It also replaces lone instance norms, and narrow
    convolutions that are in half precision already.

    The copy has the same class, layers and state dict keys, and shares `model`'s parameters. Only
    its `forward` is new. Where a `forward` cannot be traced it is kept, and the modules that it
    calls are rewritten one by one.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")
    faster = _copy_structure(model, {})
    report = list(_rewrite(faster, "", set()))
    if verbose:
        print("\n".join(report) or "Nothing to replace: found no layers that the kernels compute.")
    return faster


def _copy_structure(module: Model, copies: dict[nn.Module, Model]) -> Model:
    """New modules around the same tensors. A module that is used in two places stays one."""
    if isinstance(module, torch.jit.ScriptModule):
        return module
    if module not in copies:
        twin = copies[module] = object.__new__(type(module))
        for name, value in vars(module).items():
            if isinstance(value, MethodType) and value.__self__ is module:
                value = MethodType(value.__func__, twin)
            vars(twin)[name] = copy.copy(value) if isinstance(value, dict | set | list) else value
        for name, child in module._modules.items():
            twin._modules[name] = None if child is None else _copy_structure(child, copies)  # type: ignore[misc]
    return copies[module]


def _rewrite(module: nn.Module, path: str, seen: set[nn.Module]) -> Iterator[str]:
    """Rewrites `module` in place, and yields a line about each replacement."""
    if module in seen or _is_opaque(module):
        return
    seen.add(module)
    traced = _trace(module)
    if traced is None:
        if _is_own_code(module):
            yield f"{path or 'The model'}: its forward cannot be traced, and is kept."
        for name, child in module.named_children():
            yield from _rewrite(child, f"{path}.{name}".lstrip("."), seen)
        return

    matches = list(find_matches(traced))
    for number, match in enumerate(matches):
        yield _describe(match, path)
        _replace(match, module, f"_fused_{number}")
    if matches:
        traced.recompile()
        # The generated code finds its layers on `self`, so it can run as the module's own method.
        module.forward = MethodType(type(traced).forward, module)


def _replace(match: Match, module: nn.Module, name: str) -> None:
    # Not registered as a child: its parameters are in the state dict already, under their layers.
    vars(module)[name] = match.module
    last = match.nodes[-1]
    last.op, last.target, last.args, last.kwargs = "call_module", name, match.nodes[0].args[:1], {}
    for node in reversed(match.nodes[:-1]):
        node.graph.erase_node(node)


def _describe(match: Match, path: str) -> str:
    layers = [str(node.target) for node in match.nodes if node.op == "call_module"]
    names = ", ".join(f"{path}.{layer}".lstrip(".") for layer in layers)
    return f"{type(match.module).__name__} replaces {names}"


def _is_own_code(module: nn.Module) -> bool:
    return not type(module).__module__.startswith("torch.")


def _is_opaque(module: nn.Module) -> bool:
    """Whether to call the module as it is, without looking inside."""
    if isinstance(module, FusedModule | torch.jit.ScriptModule) or "forward" in vars(module):
        return True
    inside = list(module.modules())[1:]
    return not any(isinstance(each, nn.Conv2d | nn.InstanceNorm2d) for each in inside)


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        if _is_opaque(module):
            return True
        if has_hooks(module):
            raise fx.proxy.TraceError(f"tracing through {name} would lose its hooks")
        return False


def _trace(module: nn.Module) -> fx.GraphModule | None:
    """The module's graph, or None if one graph might not stand for all its calls."""
    for parameter in inspect.signature(module.forward).parameters.values():
        # A trace would take `if mask is not None` the same way for ever.
        if parameter.default is not parameter.empty or "VAR" in parameter.kind.name:
            return None
    graphs = []
    for training in (False, True):
        scratch = _copy_structure(module, {}).train(training)
        before = _attributes(scratch)
        try:
            graphs.append(_Tracer().trace(scratch))
        except Exception:  # a forward may fail in any way when it is given proxies for tensors
            return None
        if _attributes(scratch) != before:  # it keeps state, or made a tensor of its own
            return None
    in_eval, in_training = (graph.python_code("self").src for graph in graphs)
    return fx.GraphModule(module, graphs[0]) if in_eval == in_training else None


def _attributes(module: nn.Module) -> list[tuple[str, int, int]]:
    """Enough about each attribute to notice that it was replaced, or that it grew."""
    return [
        (name, id(value), len(value) if isinstance(value, dict | set | list) else 0)
        for each in module.modules()
        for name, value in vars(each).items()
    ]
