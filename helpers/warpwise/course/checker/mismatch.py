"""A wrong output, with what is known of how it came about."""

from dataclasses import dataclass

from torch import Tensor

from warpwise.measure.tolerance import Tolerance


@dataclass(frozen=True)
class Mismatch:
    name: str
    got: Tensor
    expected: Tensor
    wrong: Tensor
    unchanged: Tensor  # bit for bit what it was before the launch
    tolerance: Tolerance
    poisoned: bool  # the contract gives it no starting value
    own_launch: bool  # the answer chose the grid
