"""The packed format, written and read with PyTorch. docs/low-bit.md states it."""

import torch
import torch.nn.functional as F
from torch import Tensor

FORMAT = 1
GROUP = 128  # weights that share a scale
TILE_ROWS = 16
LANES = 32


def pack(levels: Tensor, scales: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Levels [rows, columns] of -1, 0 or +1, and scales [rows, groups], as the kernels want."""
    groups = scales.shape[1]
    padding = (0, 0, 0, -len(levels) % TILE_ROWS)
    levels, scales = F.pad(levels, padding), F.pad(scales, padding)
    codes = (levels < 0).int()
    if bits == 2:
        codes = 2 * codes + (levels != 0)
    shifts = _shifts(bits, levels.device)
    # The codes do not overlap, so their sum is their bitwise or.
    words = (codes.reshape(-1, len(shifts)) << shifts).sum(dim=1, dtype=torch.int32)
    # [band, g, row of the two, group, t, word] -> [band, group, g, t, row of the two, word]
    words = words.view(-1, 8, 2, groups, 4, bits).permute(0, 3, 1, 4, 2, 5)
    return (
        words.reshape(-1, groups, LANES, 2 * bits).contiguous(),
        scales.reshape(-1, TILE_ROWS, groups).transpose(1, 2).contiguous(),
    )


def unpack(codes: Tensor, scales: Tensor, rows: int, dtype: torch.dtype) -> Tensor:
    """The weights, as a [rows, columns] matrix."""
    bands, groups, bits = codes.shape[0], codes.shape[1], bits_of(codes)
    words = codes.reshape(bands, groups, 8, 4, 2, bits).permute(0, 2, 4, 1, 3, 5)
    shifted = words[..., None] >> _shifts(bits, codes.device)
    levels = 1 - 2 * (shifted >> (bits - 1) & 1)
    if bits == 2:
        levels = levels * (shifted & 1)
    levels = levels.reshape(bands, TILE_ROWS, groups, GROUP).to(dtype)
    weights = levels * scales.transpose(1, 2)[..., None].to(dtype)
    return weights.reshape(bands * TILE_ROWS, groups * GROUP)[:rows]


def bits_of(codes: Tensor) -> int:
    return codes.shape[3] // 2


def _shifts(bits: int, device: torch.device) -> Tensor:
    """Where each of a word's codes starts: even columns fill the low half from the top down."""
    column = torch.arange(32 // bits, dtype=torch.int32, device=device)
    return 16 * (column % 2) + 16 - bits * (column // 2 + 1)
