"""What one warp's request costs: sectors of global memory, passes over shared memory's banks."""

from collections.abc import Sequence

import numpy as np

WARP = 32
SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4


def warp_sectors(addresses: Sequence[int] | np.ndarray, width: int) -> list[int]:
    """The sectors, by number, that a request of `width` bytes a lane touches."""
    ends = (0, width - 1)
    return sorted({(int(address) + end) // SECTOR_BYTES for address in addresses for end in ends})


def bank_wavefronts(
    addresses: Sequence[int] | np.ndarray,
    width: int,
    lanes: Sequence[int] | np.ndarray | None = None,
) -> list[list[int]]:
    """The lanes that each pass over the banks serves. `lanes` defaults to 0, 1, 2...

    A pass moves one word per bank, so wide accesses go by half or quarter warps.
    """
    lanes = range(len(addresses)) if lanes is None else lanes
    unit = max(width, BANK_BYTES)
    lanes_per_phase = BANKS * BANK_BYTES // unit
    queues: dict[tuple[int, int], list[int]] = {}
    passes: dict[tuple[int, int], list[int]] = {}
    for lane, address in zip(lanes, addresses, strict=True):
        phase, word = int(lane) // lanes_per_phase, int(address) // unit
        queue = queues.setdefault((phase, word % lanes_per_phase), [])
        if word not in queue:
            queue.append(word)
        passes.setdefault((phase, queue.index(word)), []).append(int(lane))
    return [passes[key] for key in sorted(passes)]


def count_sectors(addresses: np.ndarray) -> int:
    """`warp_sectors` summed over [warps, 32] aligned addresses; an idle lane has -1."""
    return int(np.count_nonzero(_distinct(addresses // SECTOR_BYTES)[1]))


def count_bank_conflicts(addresses: np.ndarray, width: int) -> int:
    """The passes of `bank_wavefronts` beyond each phase's first, summed in the same way."""
    unit = max(width, BANK_BYTES)
    lanes_per_phase = BANKS * BANK_BYTES // unit
    words, is_new = _distinct(addresses.reshape(-1, lanes_per_phase) // unit)
    queues = words % lanes_per_phase + np.arange(0, words.size, lanes_per_phase)[:, None]
    lengths = np.bincount(queues[is_new], minlength=words.size)
    if lengths.max() <= 1:
        return 0
    passes = lengths.reshape(-1, lanes_per_phase).max(axis=1)
    return int(passes.sum() - np.count_nonzero(passes))


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row sorted, and where in it a value other than -1 first appears."""
    rows = np.sort(rows.astype(np.int32), axis=1)
    flat, is_new = rows.reshape(-1), np.empty(rows.shape, bool)
    is_new.reshape(-1)[1:] = flat[1:] != flat[:-1]
    is_new[:, 0] = rows[:, 0] >= 0
    return rows, is_new
