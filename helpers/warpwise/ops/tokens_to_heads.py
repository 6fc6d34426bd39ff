"""Splits a projection into attention's heads, by the kernel of `copy_rows`."""

from torch import Tensor

from warpwise.ops.common.arguments import check_dimensions, check_floating, check_integer
from warpwise.ops.copy_rows import contiguous_copy


def tokens_to_heads(x: Tensor, heads: int) -> Tensor:
    """[batch, length, heads * dim] to a contiguous [batch, heads, length, dim].

    x may have any strides, so a slice of a joint query, key and value projection is read in place.
    """
    check_floating("x", x)
    check_dimensions("x", x, ("batch", "length", "heads * dim"))
    check_integer("heads", heads, 1)
    if x.shape[2] % heads:
        raise ValueError(f"x's last dimension, {x.shape[2]}, does not divide into {heads} heads")
    return contiguous_copy(x.unflatten(2, (heads, x.shape[2] // heads)).transpose(1, 2))
