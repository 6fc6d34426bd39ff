"""Reads the PyTorch layers that a fused module stands in for."""

from typing import Any

import torch
from torch import Tensor, nn

from warpwise.nn.norm import FusedInstanceNorm2d


def check_layers(conv_name: str, conv: nn.Conv2d, norm_name: str, norm: nn.InstanceNorm2d) -> None:
    check_kind(conv_name, conv, nn.Conv2d)
    if not isinstance(norm, FusedInstanceNorm2d):
        check_kind(norm_name, norm, nn.InstanceNorm2d)
    if (norm.affine or norm.track_running_stats) and norm.num_features != conv.out_channels:
        raise ValueError(
            f"{norm_name} has {norm.num_features} features, "
            f"but {conv_name} gives {conv.out_channels} channels"
        )


def check_kind(name: str, layer: object, kind: type[nn.Module]) -> None:
    if not isinstance(layer, kind):
        raise TypeError(f"{name} must be an nn.{kind.__name__}, not {type(layer).__name__}")
    if type(layer).forward is not kind.forward:
        raise TypeError(f"{name} has a forward method of its own, which fusing would skip")


def has_hooks(layer: nn.Module) -> bool:
    return bool(
        layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
    )


def with_padding(conv: nn.Conv2d, pad: nn.ReflectionPad2d | nn.ZeroPad2d | None) -> nn.Conv2d:
    """A convolution that does `pad`'s work too, with the very same parameters as `conv`."""
    if pad is None:
        return conv
    if not isinstance(pad, nn.ReflectionPad2d | nn.ZeroPad2d):
        raise TypeError(
            f"pad must be an nn.ReflectionPad2d or an nn.ZeroPad2d, not {type(pad).__name__}"
        )
    left, right, top, bottom = pad.padding
    if left != right or top != bottom or min(left, top) < 0:
        raise ValueError(f"pad must add the same, 0 or more, on opposite sides, not {pad.padding}")
    if conv.padding not in ((0, 0), "valid"):
        raise ValueError(f"pad was given, but the convolution has padding={conv.padding} already")
    if "weight" not in conv._parameters or has_hooks(conv):
        raise ValueError("pad cannot be merged into a convolution with hooks or a parametrization")

    mode: Any = "reflect" if isinstance(pad, nn.ReflectionPad2d) else "zeros"
    sizes: tuple[Any, Any, Any, Any] = conv.kernel_size, conv.stride, (top, left), conv.dilation
    padded = nn.Conv2d(
        conv.in_channels, conv.out_channels, *sizes, conv.groups, padding_mode=mode, device="meta"
    )
    padded._parameters = conv._parameters  # one dictionary: a parameter replaced is so in both
    return padded.train(conv.training)


def read_layer(layer: Any) -> tuple[dict[str, Any], Tensor, Tensor | None]:
    """The attributes, weight and bias of a layer that is to be computed without being called.

    Looking a name up in the dictionary is several times quicker than asking an nn.Module for it.
    """
    attributes = layer.__dict__
    if (
        attributes["_forward_hooks"]
        or attributes["_forward_pre_hooks"]
        or attributes["_backward_hooks"]
        or attributes["_backward_pre_hooks"]
    ):
        raise ValueError(f"its {type(layer).__name__} has hooks, which fusing would skip")
    parameters = attributes["_parameters"]
    try:
        return attributes, parameters["weight"], parameters["bias"]
    except KeyError:  # a parametrization computes one of them
        return attributes, layer.weight, layer.bias


def autocast(x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor, Any]:
    """What autocast does to a convolution's arguments."""
    if not torch.is_autocast_enabled(x.device.type) or torch.float64 in (x.dtype, weight.dtype):
        return x, weight, bias
    dtype = torch.get_autocast_dtype(x.device.type)
    return x.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)
