"""How far the emulator's results lie from the GPU's."""

from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise.measure.tolerance import Tolerance, mismatches

_SAME_WIDTH = {2: torch.int16, 4: torch.int32}


@dataclass(frozen=True)
class Agreement:
    close: bool
    summary: str


def agreement(emulated: list[Tensor], real: list[Tensor], slack: int | Tolerance) -> Agreement:
    pairs = list(zip(emulated, real, strict=True))
    if any(not a.is_floating_point() and not torch.equal(a, b) for a, b in pairs):
        return Agreement(False, "integers differ")
    floats = [(a, b) for a, b in pairs if a.is_floating_point()]
    if any(not torch.equal(a.isnan(), b.isnan()) for a, b in floats):
        return Agreement(False, "NaNs differ")
    apart = max((_floats_apart(a, b) for a, b in floats), default=0)
    if apart == 0:
        return Agreement(True, "identical")
    if isinstance(slack, int):
        return Agreement(apart <= slack, f"{apart} ulp")
    close = not any((mismatches(a, b, slack) & ~b.isnan()).any() for a, b in floats)
    return Agreement(close, f"{max(_relative(a, b) for a, b in floats):.0e}")


def _floats_apart(one: Tensor, other: Tensor) -> int:
    """The most steps between two corresponding values. -0 and +0 are one step apart."""

    def rank(values: Tensor) -> Tensor:
        integers = _SAME_WIDTH[values.itemsize]
        bits = values.view(integers).long()
        return torch.where(bits < 0, torch.iinfo(integers).min - bits - 1, bits)

    return int((rank(one) - rank(other)).abs().masked_fill(one.isnan(), 0).max())


def _relative(got: Tensor, expected: Tensor) -> float:
    """The largest difference, on the scale that `Tolerance` uses."""
    got, expected = (each.double().nan_to_num(0, 0, 0) for each in (got, expected))
    scale = expected.abs() + expected.square().mean().sqrt()
    return float(((got - expected).abs() / scale).nan_to_num(0).max())
