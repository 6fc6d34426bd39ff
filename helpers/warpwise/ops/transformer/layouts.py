"""The two layouts that the image kernels read. A result has the layout of its input."""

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
