"""Values for an exercise's cases that reach a boundary by construction, whatever the seed."""

import math

import torch
from torch import Tensor


def evenly_spaced(count: int, limit: float) -> Tensor:
    """From -limit to limit, shuffled. No range wider than their spacing can be missed."""
    return _shuffled(torch.linspace(-limit, limit, count, dtype=torch.float64)).float()


def every_magnitude(count: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Both signs of values from 1 to the largest of `dtype`, a constant factor apart."""
    largest = torch.finfo(dtype).max
    sizes = torch.logspace(0, math.log10(largest), (count + 1) // 2, dtype=torch.float64)
    values = torch.cat([sizes, -sizes])[-count:].clamp(-largest, largest)
    return _shuffled(values).to(dtype)


def _shuffled(values: Tensor) -> Tensor:
    return values[torch.randperm(len(values))]
