"""A network's last convolution: a large filter, a few channels out, and no norm after it."""

from typing import Any

from torch import Tensor, nn
from torch._C import _is_any_autocast_enabled

from warpwise.nn.conv import Pad
from warpwise.nn.fallback import FusedModule
from warpwise.nn.layers import autocast, check_kind, read_layer, with_padding
from warpwise.ops.conv import narrow, narrow_conv


class NarrowConv2d(FusedModule):
    """Stands in for `conv`, and for a `pad` before it, in half precision. Shares its parameters.

    The filter must be 5 to 9 each way, with at most 32 out channels × filter columns, and a stride,
    dilation and groups of 1. The state dict's keys begin with `conv.`.
    """

    def __init__(self, conv: nn.Conv2d, *, pad: Pad | None = None) -> None:
        super().__init__()
        check_kind("conv", conv, nn.Conv2d)
        if not is_narrow(conv):
            raise ValueError(
                "conv needs a filter of 5 to 9 each way, at most 32 out channels × filter columns, "
                f"and a stride, dilation and groups of 1, unlike {conv}"
            )
        self.conv = with_padding(conv, pad)
        self.training = conv.training

    def _with_kernels(self, x: Tensor) -> Tensor:
        if x.ndim == 3:  # one image, without a batch dimension
            return self._with_kernels(x[None])[0]
        conv, weight, bias = read_layer(self._modules["conv"])
        if _is_any_autocast_enabled():
            x, weight, bias = autocast(x, weight, bias)
        return narrow_conv(
            x,
            weight,
            bias,
            stride=conv["stride"],
            padding=conv["padding"],
            dilation=conv["dilation"],
            groups=conv["groups"],
            padding_mode=conv["padding_mode"],
        )

    def _with_pytorch(self, x: Tensor) -> Tensor:
        return self.conv(x)


def is_narrow(conv: Any) -> bool:
    return narrow.fits(conv.out_channels, conv.kernel_size, conv.stride, conv.dilation, conv.groups)
