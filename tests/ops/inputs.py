"""Inputs that the tests of several operators share."""

import torch


def sloped(*shape):
    """Noise on a slope: no two rows, and no two parts of a row, have the same moments."""
    per_row = (*shape[:-1], 1)
    x = torch.randn(shape) + torch.linspace(-2, 2, shape[-1])
    return x * (0.5 + torch.rand(per_row)) + 3 * torch.randn(per_row)
