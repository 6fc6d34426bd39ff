"""A diffusion transformer's modulation, by a kernel that `ww.fuse` writes."""

from torch import Tensor

from warpwise.ops.common.fused import check_broadcast, register_fused


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    """`x * (1 + scale) + shift`: how a diffusion transformer tells its tokens the time step.

    `shift` and `scale` broadcast to x's shape, and are in x's dtype or float32. The result has x's
    dtype. An x that is neither contiguous nor channels-last costs a copy first.
    """
    check_broadcast(x, shift=shift, scale=scale)
    return _modulate(x, shift, scale)


def _modulation(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return (x * (1 + scale) + shift).to(x.dtype)


_modulate = register_fused("modulate", _modulation)
