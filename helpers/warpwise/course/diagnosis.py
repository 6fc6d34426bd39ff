"""Names the likely mistake from the pattern of a wrong output."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from warpwise.jit.emulation import TracedLaunch
from warpwise.measure.tolerance import Tolerance, mismatches

_FEWEST_FOR_A_PATTERN = 4  # in fewer values, any pattern could be chance


def diagnose(
    name: str,
    got: Tensor,
    expected: Tensor,
    wrong: Tensor,
    unwritten: Tensor,
    tolerance: Tolerance,
    launches: Sequence[TracedLaunch],
) -> str:
    """A few sentences, or none where the pattern says nothing."""
    if unwritten.all():
        return (
            f"All of {name} is as it was before the launch. If you wrote {name}[...] += ..., "
            "it does not start at zero: set an element before you add to it."
        )
    if got.numel() >= _FEWEST_FOR_A_PATTERN and (reason := _rearranged(got, expected, tolerance)):
        return reason
    # An overflow, or one stray value, depends on the data: its place would be a false lead.
    by_chance = not unwritten.any() and (wrong.sum() == 1 or not got[wrong].isfinite().any())
    place = "" if by_chance else _where(wrong, launches)
    sentences = [_what(got, expected, wrong, unwritten), place]
    return " ".join(filter(None, sentences))


def _rearranged(got: Tensor, expected: Tensor, tolerance: Tolerance) -> str:
    """The right values, in the wrong places or at the wrong scale."""

    def matches(candidate: Tensor) -> bool:
        return not mismatches(got, candidate.reshape(got.shape), tolerance).any()

    if got.ndim >= 2:
        *batch, rows, columns = got.shape
        if matches(expected.mT) or matches(expected.reshape(*batch, columns, rows).mT):
            return "The output is transposed: the row and column indices are swapped."
    for shift in (1, -1):
        moved = mismatches(got.flatten(), expected.flatten().roll(shift), tolerance)
        if got.numel() > _FEWEST_FOR_A_PATTERN and not moved[1:-1].any():
            return "The values are right but one place off: look for an index that is off by one."
    if got.is_floating_point():
        factor = float((got.double() * expected).sum() / expected.double().square().sum())
        if factor and math.isfinite(factor) and matches(expected * factor):
            return f"Every value is {factor:.6g} times what it should be: check what you divide by."
    return ""


def _what(got: Tensor, expected: Tensor, wrong: Tensor, unwritten: Tensor) -> str:
    if torch.equal(wrong, unwritten):
        return "No thread reached any of the wrong places."
    if not got.is_floating_point():
        return ""
    computed = wrong & ~unwritten
    if got[computed].isnan().any():
        return (
            "Some values are NaN: look for 0/0, inf/inf, inf - inf, the root of a negative "
            "number, or a read of something that nothing wrote."
        )
    if got[computed].isinf().any():
        return "Some values are infinite: something overflowed, or was divided by zero."
    if (got[computed] - expected[computed]).abs().max() < 0.01 * expected.abs().max():
        return "The errors are small, yet too large for rounding: is precision lost, or a term?"
    return ""


def _where(wrong: Tensor, launches: Sequence[TracedLaunch]) -> str:
    if wrong.all() or wrong.numel() < _FEWEST_FOR_A_PATTERN:
        return ""
    if any(_first_block_only(wrong, launch) for launch in launches):
        return "Only the first block is right: does the index use the block's number?"
    flat = wrong.flatten()
    right = int((~flat).sum())
    if flat[right:].all() and right > 1:
        return (
            f"The first {right} values are right and the tail is wrong: is the size rounded down?"
        )
    for axis, size in enumerate(wrong.shape):
        touched = wrong.movedim(axis, 0).reshape(size, -1).any(dim=1).nonzero()
        if (start := int(touched[0])) >= size / 2:
            return f"Only the tail of axis {axis} is wrong, from index {start}: is it all covered?"
    if wrong.ndim >= 2 and min(wrong.shape[-2:]) > 2 and not wrong[..., 1:-1, 1:-1].any():
        return "Only the border is wrong: check what happens at the edges."
    return ""


def _first_block_only(wrong: Tensor, launch: TracedLaunch) -> bool:
    """Are the right values just those that block 0 would own, under the usual mappings?"""
    flat = wrong.flatten()
    right = int((~flat).sum())
    threads, blocks = math.prod(launch.block), math.prod(launch.grid)
    if blocks == 1:
        return False
    if flat[right:].all():
        return right == threads or right * blocks == flat.numel()
    if wrong.ndim < 2:
        return False
    corner = torch.zeros_like(wrong)
    corner[: launch.block[1], : launch.block[0]] = True
    return torch.equal(corner, ~wrong)
