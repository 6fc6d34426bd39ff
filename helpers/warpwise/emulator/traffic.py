"""What one warp's request costs: sectors of global memory, passes over shared memory's banks.

A pass moves one word from each bank, so a wide access goes in phases: half a warp at a time for
8 bytes, a quarter for 16. A load's phases are twice as wide if its lanes read in pairs.
"""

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
    *,
    is_load: bool = False,
) -> list[list[int]]:
    """The lanes that each pass over the banks serves. `lanes` defaults to 0, 1, 2..."""
    lanes = range(len(addresses)) if lanes is None else lanes
    unit = max(width, BANK_BYTES)
    units_per_pass = lanes_per_phase = BANKS * BANK_BYTES // unit
    by_lane = np.full((1, WARP), -1)
    by_lane[0, list(lanes)] = addresses
    if is_load and _reads_in_pairs(by_lane)[0]:
        lanes_per_phase *= 2
    queues: dict[tuple[int, int], list[int]] = {}
    passes: dict[tuple[int, int], list[int]] = {}
    for lane, address in zip(lanes, addresses, strict=True):
        phase, word = int(lane) // lanes_per_phase, int(address) // unit
        queue = queues.setdefault((phase, word % units_per_pass), [])
        if word not in queue:
            queue.append(word)
        passes.setdefault((phase, queue.index(word)), []).append(int(lane))
    return [passes[key] for key in sorted(passes)]


def count_sectors(addresses: np.ndarray) -> int:
    """`warp_sectors` summed over [warps, 32] aligned addresses; an idle lane has -1."""
    return int(np.count_nonzero(_distinct(addresses // SECTOR_BYTES)[1]))


def count_bank_conflicts(addresses: np.ndarray, width: int, *, is_load: bool = False) -> int:
    """The passes of `bank_wavefronts` beyond each phase's first, summed in the same way."""
    unit = max(width, BANK_BYTES)
    words, units_per_pass = addresses // unit, BANKS * BANK_BYTES // unit
    if not is_load or width <= BANK_BYTES:
        return _extra_passes(words.reshape(-1, units_per_pass), units_per_pass)
    in_pairs = _reads_in_pairs(addresses)
    phases = (
        words[in_pairs].reshape(-1, 2 * units_per_pass),
        words[~in_pairs].reshape(-1, units_per_pass),
    )
    return sum(_extra_passes(each, units_per_pass) for each in phases if each.size)


def _reads_in_pairs(addresses: np.ndarray) -> np.ndarray:
    """For each warp, whether every lane l has the address of lane l ^ 1, or every one of l ^ 2."""
    partners = addresses[:, np.arange(WARP) ^ np.array([[1], [2]])]
    own = addresses[:, None]
    return ((own == partners) | (own < 0) | (partners < 0)).all(axis=2).any(axis=1)


def _extra_passes(phases: np.ndarray, units_per_pass: int) -> int:
    words, is_new = _distinct(phases)
    queues = words % units_per_pass + units_per_pass * np.arange(len(words))[:, None]
    lengths = np.bincount(queues[is_new], minlength=units_per_pass * len(words))
    if lengths.max() <= 1:
        return 0
    passes = lengths.reshape(-1, units_per_pass).max(axis=1)
    return int(passes.sum() - np.count_nonzero(passes))


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row sorted, and where in it a value other than -1 first appears."""
    rows = np.sort(rows.astype(np.int32), axis=1)
    flat, is_new = rows.reshape(-1), np.empty(rows.shape, bool)
    is_new.reshape(-1)[1:] = flat[1:] != flat[:-1]
    is_new[:, 0] = rows[:, 0] >= 0
    return rows, is_new
