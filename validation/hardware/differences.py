"""The known reasons why a count differs from Nsight Compute's. docs/validation.md has the evidence.

Each excuses only the cases where it was found, and only a difference of about the size found.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    reason: str
    count: str
    cases: tuple[str, ...]
    fits: Callable[[int, int], bool]  # (the emulator's count, Nsight Compute's)


DIFFERENCES = [
    Difference(
        "hoisted loads",
        "load_sectors",
        ("solution_attention_mma",),
        lambda ours, theirs: ours / 2 < theirs < ours,
    ),
    Difference(
        "copies by quarter warps",
        "load_sectors",
        ("operator_conv_half",),
        lambda ours, theirs: ours < theirs <= 1.25 * ours,
    ),
    Difference(
        "copies into padded rows",
        "load_sectors",
        ("cp_async_padded_rows_of_4", "cp_async_padded_rows_of_8", "operator_attention_half"),
        lambda ours, theirs: ours < theirs <= 1.25 * ours,
    ),
    Difference(
        "copies are not stores",
        "store_bank_conflicts",
        ("cp_async_padded_rows_of_4", "cp_async_cached_padded", "operator_attention_half"),
        lambda ours, theirs: theirs < ours,
    ),
    Difference(
        "contention",
        "load_bank_conflicts",
        ("operator_conv_half",),
        lambda ours, theirs: ours < theirs <= ours + 50,
    ),
    Difference(
        "contention",
        "store_bank_conflicts",
        ("solution_implicit_gemm",),
        lambda ours, theirs: ours < theirs <= ours + 6,
    ),
]


def explanation(case: str, count: str, ours: int, theirs: int) -> str | None:
    for known in DIFFERENCES:
        if case in known.cases and count == known.count and known.fits(ours, theirs):
            return known.reason
    return None
