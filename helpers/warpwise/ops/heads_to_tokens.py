"""Joins attention's heads again, by the kernel of `copy_rows`."""

from torch import Tensor

from warpwise.ops.common.arguments import check_dimensions, check_floating
from warpwise.ops.copy_rows import contiguous_copy


def heads_to_tokens(x: Tensor) -> Tensor:
    """[batch, heads, length, dim], in any strides, to a contiguous [batch, length, heads * dim]."""
    check_floating("x", x)
    check_dimensions("x", x, ("batch", "heads", "length", "dim"))
    return contiguous_copy(x.transpose(1, 2)).flatten(2)
