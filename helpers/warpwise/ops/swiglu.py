"""Elementwise gates: SwiGLU by kernels/transformer/swiglu.cu, and two that `ww.fuse` writes."""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.fusion import fuse
from warpwise.ops.common import library
from warpwise.ops.common.arguments import check_floating
from warpwise.ops.common.checks import check_alike, check_parameter, check_rows
from warpwise.ops.common.launching import REMEMBERED_SHAPES, Run, Share, bind, instance
from warpwise.ops.common.layouts import empty_in_layout_of, without_gaps
from warpwise.ops.common.offsets import alignment_of, pack_width, walk_over_packs

SHARE = Share(threads=256, packs=1)  # of each input, so two loads are under way


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """`silu(gate) * up`, as a contiguous tensor.

    The two have one shape and dtype, and any strides: `swiglu(*projected.chunk(2, dim=-1))` copies
    nothing. Arithmetic is float32.
    """
    check_rows("gate", gate)
    check_alike("up", up, "gate", gate)
    return _swiglu(gate, up)


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    """`x * (1 + scale) + shift`: how a diffusion transformer tells its tokens the time step.

    `shift` and `scale` broadcast to x's shape, and are in x's dtype or float32. The result has x's
    dtype. An x that is neither contiguous nor channels-last costs a copy first.
    """
    _check_broadcast(x, shift=shift, scale=scale)
    return _modulate(x, shift, scale)


def gated_residual(x: Tensor, gate: Tensor, update: Tensor) -> Tensor:
    """`x + gate * update`, with the rules of `modulate` for shapes, dtypes and layouts."""
    _check_broadcast(x, gate=gate, update=update)
    return _gated_residual(x, gate, update)


def _check_broadcast(x: Tensor, **others: Tensor) -> None:
    check_floating("x", x)
    for name, tensor in others.items():
        check_floating(name, tensor)
        check_parameter(name, tensor, x)
        pairs = zip(reversed(tensor.shape), reversed(x.shape), strict=False)
        if tensor.ndim > x.ndim or any(size != 1 and size != full for size, full in pairs):
            raise ValueError(
                f"{name} must broadcast to x's shape {list(x.shape)}, but is {list(tensor.shape)}"
            )


def _modulation(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return (x * (1 + scale) + shift).to(x.dtype)


def _gated_sum(x: Tensor, gate: Tensor, update: Tensor) -> Tensor:
    return (x + gate * update).to(x.dtype)


def _register_fused(name: str, formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    fused = fuse(formula)

    def with_kernels(x: Tensor, first: Tensor, second: Tensor) -> Tensor:
        # A fused function lays its result out like its first input.
        return fused(without_gaps(x), first, second) if x.numel() else empty_result(x)

    def empty_result(x: Tensor, *others: Tensor) -> Tensor:
        return empty_in_layout_of(x, x.shape)

    return library.register(name, with_kernels, fake=empty_result, in_pytorch=formula)


def _empty_swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return gate.new_empty(gate.shape)


def _swiglu_with_kernels(gate: Tensor, up: Tensor) -> Tensor:
    y = _empty_swiglu(gate, up)
    if y.numel():
        prepare(y.shape, y.dtype, alignment_of(gate, up), gate.stride(), up.stride())(gate, up, y)
    return y


@lru_cache(REMEMBERED_SHAPES)
def prepare(
    shape: torch.Size,
    dtype: torch.dtype,
    alignment: int,
    gate_strides: tuple[int, ...],
    up_strides: tuple[int, ...],
    share: Share = SHARE,
) -> Run:
    width = pack_width(dtype, alignment, shape, gate_strides, up_strides)
    packs = math.prod(shape) // width
    blocks = share.blocks(packs)
    gate, up = (walk_over_packs(shape, each, width) for each in (gate_strides, up_strides))
    kernel = instance("swiglu.cu", "swiglu", dtype, width, gate.dims, up.dims, share.packs)
    return bind(kernel[blocks, share.threads], packs, bytes(gate), bytes(up))


def _swiglu_with_torch(gate: Tensor, up: Tensor) -> Tensor:
    return (F.silu(gate.float()) * up.float()).to(gate.dtype)


_swiglu = library.register(
    "swiglu", _swiglu_with_kernels, fake=_empty_swiglu, in_pytorch=_swiglu_with_torch
)
_modulate = _register_fused("modulate", _modulation)
_gated_residual = _register_fused("gated_residual", _gated_sum)
