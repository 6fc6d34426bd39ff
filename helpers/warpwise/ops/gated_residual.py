"""A gated residual connection, by a kernel that `ww.fuse` writes."""

from torch import Tensor

from warpwise.ops.common.fused import check_broadcast, register_fused


def gated_residual(x: Tensor, gate: Tensor, update: Tensor) -> Tensor:
    """`x + gate * update`, with the rules of `modulate` for shapes, dtypes and layouts."""
    check_broadcast(x, gate=gate, update=update)
    return _gated_residual(x, gate, update)


def _gated_sum(x: Tensor, gate: Tensor, update: Tensor) -> Tensor:
    return (x + gate * update).to(x.dtype)


_gated_residual = register_fused("gated_residual", _gated_sum)
