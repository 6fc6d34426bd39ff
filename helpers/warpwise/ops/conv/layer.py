"""Checks a convolution's arguments, and describes it in numbers."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from warpwise.jit.rounding import ceil_div
from warpwise.ops.common import arguments

Pair = tuple[int, int]

# The kernels count one image's pixels, and its 16-byte chunks, in 32 bits.
INDEX_LIMIT = 2**31 - 2**20


class Options(NamedTuple):
    """The operators' keyword arguments, as the caller gave them."""

    stride: Any
    padding: Any
    dilation: Any
    groups: Any
    padding_mode: Any
    relu: Any
    eps: Any
    upsample: Any = 1


@dataclass(frozen=True)
class Layer:
    """Pairs are (along y, along x)."""

    dtype: torch.dtype
    affine_dtype: torch.dtype
    images: int
    groups: int
    in_channels: int  # in one group
    out_channels: int  # in one group
    size: Pair  # x's own, before any upsampling
    upsample: int
    out_size: Pair
    filter_size: Pair
    stride: Pair
    dilation: Pair
    padding_before: Pair
    padding_after: Pair
    reflect: bool
    channels_last: bool  # the output's layout
    relu: bool
    eps: float
    sampling: Pair = (1, 1)  # `size` counts only every so-manyth row and column of x

    @property
    def padded_size(self) -> Pair:
        height, width = (
            self.size[axis] * self.upsample + self.padding_before[axis] + self.padding_after[axis]
            for axis in (0, 1)
        )
        return height, width

    @property
    def out_pixels(self) -> int:
        return self.out_size[0] * self.out_size[1]

    @property
    def out_shape(self) -> tuple[int, int, int, int]:
        return self.images, self.groups * self.out_channels, *self.out_size

    @property
    def planes(self) -> int:
        return self.images * self.groups * self.out_channels

    @property
    def out_bytes(self) -> int:
        return self.planes * self.out_pixels * self.dtype.itemsize

    @property
    def taps(self) -> int:
        return self.filter_size[0] * self.filter_size[1]

    @property
    def stores_vectors(self) -> bool:
        """Whether the output has whole chunks of 16-bit channels."""
        return self.channels_last and self.dtype.itemsize == 2 and self.out_channels % 8 == 0

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    @property
    def chunk_values(self) -> int:
        return 16 // self.dtype.itemsize

    @property
    def tap_chunks(self) -> int:
        """The 16-byte chunks that hold one group's channels of one pixel."""
        return ceil_div(self.in_channels, self.chunk_values)

    @property
    def filter_chunks(self) -> int:
        return self.taps * self.tap_chunks


def describe(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    per_channel: Mapping[str, Tensor | None],
    residual: Tensor | None,
    options: Options,
) -> Layer:
    """`per_channel` holds the norm's vectors, by the names that errors should use."""
    arguments.check_floating_dtype("x", x)
    arguments.check_dimensions("x", x, ("batch", "channels", "height", "width"))
    arguments.check_floating_dtype("weight", weight)
    arguments.check_dimensions("weight", weight, ("out channels", "channels", "height", "width"))
    for name, tensor in {"weight": weight, "bias": bias, "residual": residual}.items():
        arguments.check_dtype(name, tensor, [x.dtype])
        arguments.check_same_device(name, tensor, "x", x)
    arguments.check_shape("bias", bias, weight.shape[:1])
    affine_dtypes = [x.dtype, torch.float32]
    for name, tensor in per_channel.items():
        arguments.check_dtype(name, tensor, affine_dtypes)
        arguments.check_shape(name, tensor, weight.shape[:1])
        arguments.check_same_device(name, tensor, "x", x)
        if tensor is not None:
            affine_dtypes = [tensor.dtype]  # the first vector decides for the others
    if not isinstance(options.eps, numbers.Real) or not float(options.eps) >= 0:
        raise ValueError(f"eps must be a number, 0 or more, not {options.eps!r}")

    groups = _groups(options.groups, x, weight)
    stride, dilation = (
        as_pair("stride", options.stride, 1),
        as_pair("dilation", options.dilation, 1),
    )
    upsample = check_upsample(options.upsample)
    size, filter_size = (
        (x.shape[2] * upsample, x.shape[3] * upsample),
        (weight.shape[2], weight.shape[3]),
    )
    reach = (dilation[0] * (filter_size[0] - 1), dilation[1] * (filter_size[1] - 1))
    before, after = _padding(options, size, reach, stride)
    padded = [size[axis] + before[axis] + after[axis] for axis in (0, 1)]
    height, width = ((padded[axis] - reach[axis] - 1) // stride[axis] + 1 for axis in (0, 1))
    if min(height, width, *size) < 1:
        raise ValueError(
            f"x is {size[0]}×{size[1]} ({padded[0]}×{padded[1]} with padding), too small for a "
            f"filter that covers {reach[0] + 1}×{reach[1] + 1}"
        )

    layer = Layer(
        dtype=x.dtype,
        affine_dtype=affine_dtypes[0],
        images=x.shape[0],
        groups=groups,
        in_channels=weight.shape[1],
        out_channels=weight.shape[0] // groups,
        size=(x.shape[2], x.shape[3]),
        upsample=upsample,
        out_size=(height, width),
        filter_size=filter_size,
        stride=stride,
        dilation=dilation,
        padding_before=before,
        padding_after=after,
        reflect=options.padding_mode == "reflect",
        channels_last=bool(x.shape[1] > 1 and 0 < x.stride(1) < x.stride(3)),
        relu=bool(options.relu),
        eps=float(options.eps),
    )
    arguments.check_shape("residual", residual, layer.out_shape)
    if padded[0] * padded[1] * layer.tap_chunks > INDEX_LIMIT:
        raise ValueError("x is too large: the limit is just under 32 GiB for each padded image")
    if layer.filter_chunks * 256 > INDEX_LIMIT:
        raise ValueError("weight is too large: the limit is just under 128 MiB for each filter")
    return layer


def plain_layer(x: Tensor, weight: Tensor, stride: Pair, padding: Pair, dilation: Pair) -> Layer:
    """A convolution alone, with one group and zeros for padding."""
    options = Options(stride, padding, dilation, 1, "zeros", relu=False, eps=0.0)
    return describe(x, weight, None, {}, None, options)


def sampled(layer: Layer) -> Layer:
    """With a stride, a 1x1 filter skips most of x. Then only the rest need be packed."""
    if (layer.taps, layer.upsample, layer.padding_before) != (1, 1, (0, 0)):
        return layer
    return replace(layer, size=layer.out_size, stride=(1, 1), sampling=layer.stride)


def in_one_row(layer: Layer, row_step: int, pixel_step: int) -> Layer:
    """To a 1x1 filter, a plane whose rows follow each other is one long row."""
    is_pointwise = (layer.taps, layer.stride, layer.out_size) == (1, (1, 1), layer.size)
    if not is_pointwise or row_step != layer.size[1] * pixel_step:
        return layer
    return replace(layer, size=(1, layer.out_pixels), out_size=(1, layer.out_pixels))


def span(tensor: Tensor) -> int:
    """More than any offset in it, in elements."""
    return sum(size * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))


def of_output(raw: Tensor, affine_dtype: torch.dtype) -> Layer:
    """The simplest layer with this output, for the kernels that see nothing else of it."""
    images, channels, height, width = raw.shape
    size, one, none = (height, width), (1, 1), (0, 0)
    geometry = size, 1, size, one, one, one, none, none
    layout = not raw.is_contiguous()
    return Layer(
        raw.dtype, affine_dtype, images, 1, 1, channels, *geometry, False, layout, False, 0
    )


def check_upsample(upsample: Any) -> int:
    if not isinstance(upsample, numbers.Integral) or int(upsample) < 1:
        raise ValueError(f"upsample must be a whole number, 1 or more, not {upsample!r}")
    return int(upsample)


def _groups(groups: Any, x: Tensor, weight: Tensor) -> int:
    if not isinstance(groups, numbers.Integral) or int(groups) < 1:
        raise ValueError(f"groups must be a whole number, 1 or more, not {groups!r}")
    groups = int(groups)
    if weight.numel() == 0:
        raise ValueError(f"weight must not be empty, but has shape {list(weight.shape)}")
    if weight.shape[0] % groups:
        raise ValueError(f"groups={groups} must divide weight's {weight.shape[0]} out channels")
    if weight.shape[1] * groups != x.shape[1]:
        raise ValueError(
            f"weight of shape {list(weight.shape)} with groups={groups} takes "
            f"{weight.shape[1] * groups} channels, but x has {x.shape[1]}"
        )
    return groups


def as_pair(name: str, value: Any, least: int) -> Pair:
    pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2 or not all(isinstance(each, numbers.Integral) for each in pair):
        raise TypeError(f"{name} must be a whole number or a pair of them, not {value!r}")
    if not all(least <= each <= INDEX_LIMIT for each in pair):
        raise ValueError(f"{name} must be from {least} to {INDEX_LIMIT}, not {value!r}")
    return int(pair[0]), int(pair[1])


def _padding(options: Options, size: Pair, reach: Pair, stride: Pair) -> tuple[Pair, Pair]:
    """What is added before the image and after it."""
    if options.padding_mode not in ("zeros", "reflect"):
        raise ValueError(f'padding_mode must be "zeros" or "reflect", not {options.padding_mode!r}')
    if options.padding == "same":
        if stride != (1, 1):
            raise ValueError(f'padding="same" needs a stride of 1, not {options.stride!r}')
        before = (reach[0] // 2, reach[1] // 2)
        after = (reach[0] - before[0], reach[1] - before[1])
    else:
        before = after = as_pair("padding", 0 if options.padding == "valid" else options.padding, 0)
    if options.padding_mode == "reflect" and (after[0] >= size[0] or after[1] >= size[1]):
        raise ValueError(f"padding {after} must be less than x's size {size} to be reflected")
    return before, after
