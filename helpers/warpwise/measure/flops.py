"""The arithmetic that an operation cannot avoid, where that takes more than a product of sizes."""

import math
from collections.abc import Sequence


def attention_flops(shape: Sequence[int], window: int, causal: bool = False) -> int:
    """For queries of shape [..., length, dim]. A visible pair costs 4 * dim."""
    *heads, length, dim = shape
    reach = min(window, length - 1)
    one_side = length * reach - reach * (reach + 1) // 2  # a band, less its cut corner
    pairs = length + (1 if causal else 2) * one_side
    return 4 * dim * math.prod(heads) * pairs
