"""A matrix of 1-bit or ternary weights: how it is made, checked, saved and loaded."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.arguments import (
    check_dimensions,
    check_dtype,
    check_floating,
    check_same_device,
    check_shape,
)
from warpwise.ops.low_bit import packing
from warpwise.ops.low_bit.packing import FORMAT, GROUP, LANES, TILE_ROWS

# For normally distributed weights, zeroing those below about this share of the mean magnitude
# gives the least squared error.
_ZERO_BELOW = 0.75
_WEIGHTS_AT_ONCE = 2**24  # bounds the temporary memory that quantizing takes


@dataclass(frozen=True, eq=False, repr=False)
class LowBitWeight:
    """A [rows, columns] matrix, laid out as `nn.Linear.weight` is, in 1 or 2 bits a weight.

    Each weight is a level times a float16 scale, which 128 neighbours in a row share. With 1 bit
    the levels are -1 and +1; with 2 they are -1, 0 and +1. Make one with `quantize`.
    """

    codes: Tensor
    scales: Tensor
    rows: int

    def __post_init__(self) -> None:
        if isinstance(self.rows, bool) or not isinstance(self.rows, int):
            raise TypeError(f"rows must be an int, not {type(self.rows).__name__}")
        check_dimensions("codes", self.codes, ("bands", "groups", "lanes", "words"))
        check_dtype("codes", self.codes, (torch.int32,))
        check_dtype("scales", self.scales, (torch.float16,))
        check_same_device("scales", self.scales, "codes", self.codes)
        bands, groups = ceil_div(self.rows, TILE_ROWS), self.codes.shape[1]
        if self.rows < 1 or groups < 1:
            raise ValueError(f"a matrix cannot have {self.rows} rows and {groups} groups")
        if self.codes.shape not in [(bands, groups, LANES, words) for words in (2, 4)]:
            raise ValueError(
                f"for {self.rows} rows, codes must have shape [{bands}, groups, {LANES}, 2 or 4], "
                f"not {list(self.codes.shape)}"
            )
        check_shape("scales", self.scales, (bands, groups, TILE_ROWS))

    @classmethod
    def quantize(cls, weight: Tensor, bits: int) -> "LowBitWeight":
        """Round `weight` [rows, columns] to 1-bit (`bits=1`) or ternary (`bits=2`) weights.

        `columns` must be a multiple of 128. A ternary level is 0 where a weight's magnitude is
        at most 0.75 of its group's mean. A scale is the mean magnitude of the weights whose level
        is not 0. So a matrix that has this form already, with float16 scales, is kept exactly.
        """
        check_floating("weight", weight)
        check_dimensions("weight", weight, ("rows", "columns"))
        if type(bits) is not int or bits not in (1, 2):
            raise ValueError(f"bits must be 1, or 2 for ternary weights, not {bits!r}")
        rows, columns = weight.shape
        if rows == 0 or columns == 0 or columns % GROUP:
            raise ValueError(
                f"weight must have at least one row, and columns in whole groups of {GROUP}, "
                f"not shape {list(weight.shape)}"
            )
        rows_at_once = TILE_ROWS * max(1, _WEIGHTS_AT_ONCE // (TILE_ROWS * columns))
        parts = [
            packing.pack(*_levels_and_scales(part, bits), bits)
            for part in weight.detach().split(rows_at_once)
        ]
        codes, scales = (torch.cat(each) for each in zip(*parts, strict=True))
        if not scales.isfinite().all():
            raise ValueError("weight must be finite, and small enough for float16 scales (65,504)")
        return cls(codes, scales, rows)

    def dequantize(self, dtype: torch.dtype = torch.float32) -> Tensor:
        """The [rows, columns] matrix that the kernels multiply by. Only bfloat16 rounds it."""
        return packing.unpack(self.codes, self.scales, self.rows, dtype)

    @property
    def bits(self) -> int:
        return packing.bits_of(self.codes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.codes.shape[1] * GROUP

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + self.scales.nbytes

    def to(self, device: torch.device | str) -> "LowBitWeight":
        return LowBitWeight(self.codes.to(device), self.scales.to(device), self.rows)

    def state_dict(self) -> dict[str, Tensor]:
        """Tensors only, with the format's version: for `torch.save` or safetensors."""
        return {
            "format": torch.tensor(FORMAT),
            "rows": torch.tensor(self.rows),
            "codes": self.codes,
            "scales": self.scales,
        }

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Tensor]) -> "LowBitWeight":
        if "format" in state and (version := int(state["format"])) != FORMAT:
            raise ValueError(
                f"these weights are in format {version}, and this warpwise reads format {FORMAT}"
            )
        if missing := [key for key in ("format", "rows", "codes", "scales") if key not in state]:
            raise ValueError(f"these are not packed weights: they lack {', '.join(missing)}")
        return cls(state["codes"], state["scales"], int(state["rows"]))

    def __repr__(self) -> str:
        return f"LowBitWeight(shape={self.shape}, bits={self.bits}, device='{self.codes.device}')"


def _levels_and_scales(weight: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    groups = weight.float().unflatten(1, (-1, GROUP))
    magnitudes = groups.abs()
    if bits == 1:
        kept = torch.ones_like(groups, dtype=torch.bool)
    else:
        kept = magnitudes > _ZERO_BELOW * magnitudes.mean(dim=2, keepdim=True)
    # Multiplying by `kept`, unlike selecting, lets a NaN or an infinity reach the scale.
    scales = (magnitudes * kept).sum(dim=2) / kept.sum(dim=2).clamp(min=1)
    levels = (1 - 2 * (groups < 0).to(torch.int8)) * kept
    return levels.flatten(1), scales.half()
