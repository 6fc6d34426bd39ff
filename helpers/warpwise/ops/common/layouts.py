"""Brings tensors into the layouts that the kernels read, with a copy only where one is needed."""

from collections.abc import Sequence

import torch
from torch import Tensor


def is_channels_last(x: Tensor) -> bool:
    return x.ndim == 4 and x.stride(1) == 1 and not x.is_contiguous()


def layout_of(x: Tensor) -> torch.memory_format:
    return torch.channels_last if is_channels_last(x) else torch.contiguous_format


def without_gaps(x: Tensor) -> Tensor:
    """x itself if it is contiguous or channels-last, and otherwise a copy that is."""
    return x.contiguous(memory_format=layout_of(x))


def empty_in_layout_of(x: Tensor, shape: Sequence[int]) -> Tensor:
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout_of(x))


def with_dense_rows(x: Tensor) -> Tensor:
    return x if x.stride(-1) == 1 else x.clone(memory_format=torch.contiguous_format)


def affine_pair(
    x: Tensor, weight: Tensor | None, bias: Tensor | None
) -> tuple[Tensor | None, Tensor | None, torch.dtype]:
    """A weight and a bias, contiguous and of one dtype; and that dtype."""
    if weight is not None and bias is not None and weight.dtype != bias.dtype:
        weight, bias = weight.float(), bias.float()
    dtype = x.dtype
    if weight is not None:
        weight, dtype = weight.contiguous(), weight.dtype
    if bias is not None:
        bias, dtype = bias.contiguous(), bias.dtype
    return weight, bias, dtype
