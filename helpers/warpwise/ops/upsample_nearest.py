"""Nearest-neighbour upsampling, by kernels/transformer/upsample_nearest.cu."""

import math
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.ops.common import library
from warpwise.ops.common.arguments import check_image, check_integer
from warpwise.ops.common.launching import REMEMBERED_SHAPES, Run, Tiling, bind, instance
from warpwise.ops.common.layouts import empty_in_layout_of, is_channels_last, without_gaps
from warpwise.ops.common.limits import VECTOR_BYTES
from warpwise.ops.common.offsets import OffsetCalculator, alignment_of, check_size, fast_divmod

MAX_SCALE = 64
TILING = Tiling(threads=256, vectors=2)


def upsample_nearest(x: Tensor, scale: int) -> Tensor:
    """Repeat each pixel `scale` times down and across, as `F.interpolate` does by default.

    Args:
        x: [batch, channels, height, width]. A view that is neither contiguous nor channels-last
            costs a copy first.
        scale: a whole number from 1 to 64. Each compiles its own kernel.

    Returns:
        [batch, channels, height * scale, width * scale], channels-last if x is.
    """
    check_image(x)
    check_integer("scale", scale, 1, MAX_SCALE)
    return _upsample_nearest(x, scale)


def _empty_result(x: Tensor, scale: int) -> Tensor:
    batch, channels, height, width = x.shape
    return empty_in_layout_of(x, (batch, channels, height * scale, width * scale))


def _with_kernels(x: Tensor, scale: int) -> Tensor:
    y = _empty_result(x, scale)
    if y.numel():
        prepare = prepare_pixels if is_channels_last(x) else prepare_planes
        x = without_gaps(x)
        prepare(x.shape, x.dtype, alignment_of(x), scale)(x, y)
    return y


@lru_cache(REMEMBERED_SHAPES)
def prepare_planes(
    shape: torch.Size, dtype: torch.dtype, alignment: int, scale: int, tiling: Tiling = TILING
) -> Run:
    y_row = check_size(shape[3] * scale, "a row of the result")
    # A thread loads 1 / scale of what it stores, so x's address need not be as round as y's.
    width = math.gcd(alignment * scale // dtype.itemsize, VECTOR_BYTES // dtype.itemsize, y_row)
    vectors = math.prod(shape[:3]) * y_row // width
    kernel = instance("upsample_nearest.cu", "upsample_planes", dtype, width, scale, tiling.vectors)
    launch = kernel[tiling.blocks(vectors), tiling.threads]
    return bind(launch, vectors, fast_divmod(y_row // width), shape[3])


@lru_cache(REMEMBERED_SHAPES)
def prepare_pixels(
    shape: torch.Size, dtype: torch.dtype, alignment: int, scale: int, tiling: Tiling = TILING
) -> Run:
    batch, channels, rows, columns = shape
    width = math.gcd(alignment // dtype.itemsize, channels)
    vectors = math.prod(shape) // width
    y_row = check_size(columns * scale * channels, "a row of the result")
    corners = OffsetCalculator(
        sizes=(channels // width, columns, batch * rows),
        strides=(width, scale * channels, scale * y_row),
    )
    kernel = instance("upsample_nearest.cu", "upsample_pixels", dtype, width, scale, tiling.vectors)
    return bind(
        kernel[tiling.blocks(vectors), tiling.threads], vectors, bytes(corners), channels, y_row
    )


def _with_torch(x: Tensor, scale: int) -> Tensor:
    return F.interpolate(x, size=(x.shape[2] * scale, x.shape[3] * scale))


_upsample_nearest = library.register(
    "upsample_nearest", _with_kernels, fake=_empty_result, in_pytorch=_with_torch
)
