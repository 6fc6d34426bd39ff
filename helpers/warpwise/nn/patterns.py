"""Finds, in a model's torch.fx graph, the runs of layers that one of our modules can compute.

[upsample] → [pad] → Conv2d → InstanceNorm2d → [ReLU]     FusedConvInstanceNormReLU
two of those, a ReLU between, plus their input → [ReLU]   ResidualBlock
[pad] → a narrow Conv2d in half precision                 NarrowConv2d
InstanceNorm2d                                            FusedInstanceNorm2d
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import fx, nn

from warpwise.nn.conv import FusedConvInstanceNormReLU, ResidualBlock
from warpwise.nn.layers import has_hooks, with_padding
from warpwise.nn.narrow import NarrowConv2d, is_narrow
from warpwise.nn.norm import FusedInstanceNorm2d

_RELUS = F.relu, torch.relu, torch.relu_, "relu", "relu_"
_ADDS = operator.add, torch.add, "add"
_SMALLEST_GROUP = 16  # out channels; the kernels round each group up to 32


@dataclass(frozen=True)
class Match:
    nodes: list[fx.Node]  # in order; only the last one's value is used elsewhere
    module: nn.Module  # computes that value from the first one's input


def find_matches(model: fx.GraphModule) -> Iterator[Match]:
    taken: set[fx.Node] = set()
    for node in list(model.graph.nodes):
        if node in taken:
            continue
        for pattern in (_residual_block, _conv_and_norm, _narrow_conv, _lone_norm):
            run = _Run(model, node)
            try:
                module = pattern(run)
            except (TypeError, ValueError):  # a module refused the layers: lopsided padding, say
                continue
            if module is not None:
                taken.update(run.nodes)
                yield Match(run.nodes, module)
                break


class _Run:
    """A growing run of nodes, in which each feeds the next and nothing else.

    They must also follow each other directly. A step between them might change a tensor in place.
    """

    def __init__(self, model: fx.GraphModule, first: fx.Node) -> None:
        self.model, self.first = model, first
        self.nodes: list[fx.Node] = []

    def take(self, read: Callable[[fx.Node, Any], Any]) -> Any:
        """What `read(node, its layer)` makes of the next node, which joins unless that is None."""
        node = self.nodes[-1].next if self.nodes else self.first
        if not node.op.startswith("call_") or not node.args:
            return None
        if self.nodes and list(self.nodes[-1].users) != [node]:
            return None
        layer = self.model.get_submodule(str(node.target)) if node.op == "call_module" else None
        found = None if layer is not None and has_hooks(layer) else read(node, layer)
        if found is not None:
            self.nodes.append(node)
        return found


def _residual_block(run: _Run) -> nn.Module | None:
    conv1, norm1 = _padded_conv(run), run.take(_norm)
    if conv1 is None or norm1 is None or not run.take(_relu):
        return None
    conv2, norm2 = _padded_conv(run), run.take(_norm)
    if conv2 is None or norm2 is None:
        return None
    terms = {run.first.args[0], run.nodes[-1]}
    if not run.take(lambda node, _: _is_sum_of(node, terms) or None):
        return None
    return ResidualBlock.from_layers(conv1, norm1, conv2, norm2, final_relu=bool(run.take(_relu)))


def _conv_and_norm(run: _Run) -> nn.Module | None:
    upsample = run.take(_upsampling) or 1
    conv, norm = _padded_conv(run), run.take(_norm)
    if conv is None or norm is None:
        return None
    relu = bool(run.take(_relu))
    return FusedConvInstanceNormReLU.from_layers(conv, norm, relu=relu, upsample=upsample)


def _narrow_conv(run: _Run) -> nn.Module | None:
    conv = _padded_conv(run)
    if conv is None or not is_narrow(conv) or conv.weight.dtype.itemsize != 2:
        return None
    return NarrowConv2d(conv)


def _lone_norm(run: _Run) -> nn.Module | None:
    norm = run.take(_norm)
    if type(norm) is not nn.InstanceNorm2d:  # a subclass may compute its parameters
        return None
    return FusedInstanceNorm2d.from_layer(norm)


def _padded_conv(run: _Run) -> nn.Conv2d | None:
    pad, conv = run.take(_pad), run.take(_conv)
    return None if conv is None else with_padding(conv, pad)


def _behaves_as(layer: Any, kind: type[nn.Module]) -> bool:
    return isinstance(layer, kind) and getattr(layer.forward, "__func__", None) is kind.forward


def _conv(node: fx.Node, layer: Any) -> nn.Conv2d | None:
    suits = (
        _behaves_as(layer, nn.Conv2d)
        and type(layer)._conv_forward is nn.Conv2d._conv_forward
        and layer.padding_mode in ("zeros", "reflect")
        and (layer.groups == 1 or layer.out_channels // layer.groups >= _SMALLEST_GROUP)
    )
    return layer if suits else None


def _norm(node: fx.Node, layer: Any) -> nn.InstanceNorm2d | None:
    return layer if _behaves_as(layer, nn.InstanceNorm2d) else None


def _relu(node: fx.Node, layer: Any) -> bool | None:
    return (node.target in _RELUS if layer is None else _behaves_as(layer, nn.ReLU)) or None


def _is_sum_of(node: fx.Node, terms: set[Any]) -> bool:
    is_sum = node.op != "call_module" and node.target in _ADDS and not node.kwargs
    return is_sum and len(node.args) == 2 and set(node.args) == terms


def _pad(node: fx.Node, layer: Any) -> Any:
    if _behaves_as(layer, nn.ReflectionPad2d) or _behaves_as(layer, nn.ZeroPad2d):
        return layer if getattr(layer, "value", 0) == 0 else None
    if node.target not in (F.pad, torch._C._nn.pad) or len(node.all_input_nodes) != 1:
        return None
    given: Any = dict(zip(("input", "pad", "mode", "value"), node.args, strict=False)) | node.kwargs
    kinds = {"reflect": nn.ReflectionPad2d, "constant": nn.ZeroPad2d}
    kind = kinds.get(given.get("mode", "constant"))
    if kind is None or len(given["pad"]) != 4 or given.get("value"):
        return None
    return kind(tuple(given["pad"]))


def _upsampling(node: fx.Node, layer: Any) -> int | None:
    """The factor, if this is nearest-neighbour upsampling by one whole number both ways."""
    if _behaves_as(layer, nn.Upsample):
        given = vars(layer)
    elif node.target is F.interpolate and len(node.args) == len(node.all_input_nodes) == 1:
        given = dict(node.kwargs)
    else:
        return None
    scale = given.get("scale_factor")
    factor, *others = scale if isinstance(scale, tuple | list) else [scale]
    if given.get("mode", "nearest") != "nearest" or factor is None or factor < 1 or factor % 1:
        return None
    return int(factor) if all(each == factor for each in others) else None
