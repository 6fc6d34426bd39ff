"""The tiles of the query-by-key matrix that an attention kernel visited."""

import numpy as np

from warpwise.emulator import AccessLog
from warpwise.jit import Trace
from warpwise.show import grids, recorded, style
from warpwise.show.style import Picture

LONGEST = 1024  # queries and keys drawn
SKIPPED, MISSED, WASTED, NEEDED = range(4)
COLOURS = (style.EMPTY, style.INK, style.tint(style.ORANGE, 0.55), style.BLUE)


def tiles(
    report: Trace,
    keys: str = "k",
    output: str = "out",
    *,
    window: int | None = None,
    causal: bool = False,
    launch: int | None = None,
) -> Picture:
    """Show which keys were read by the block that wrote each query's output, in the first head.

    `keys` and `output` name the kernel's [..., length, dim] arrays. Given the `window`, the
    picture tells the pairs that attention needs from those that only came along.
    """
    log = recorded.log_of(report, keys, launch)
    queries_of, length = _rows_by_block(log, output, "store")
    keys_of, key_length = _rows_by_block(log, keys, "load")
    visited = np.zeros((min(length, LONGEST), min(key_length, LONGEST)), dtype=bool)
    for block in queries_of.keys() & keys_of.keys():
        visited[np.ix_(queries_of[block], keys_of[block])] = True

    if window is None:
        codes = np.where(visited, NEEDED, SKIPPED)
        names = {NEEDED: "visited", SKIPPED: "skipped"}
    else:
        distance = np.subtract.outer(*(np.arange(size) for size in visited.shape))
        needed = (distance <= window) & (distance >= (0 if causal else -window))
        codes = np.select([visited & needed, visited, needed], [NEEDED, WASTED, MISSED], SKIPPED)
        names = {
            NEEDED: "in the window",
            WASTED: "visited, outside it",
            SKIPPED: "skipped",
            MISSED: "in the window, not visited",
        }
    key = {
        f"{name}: {_share(codes == code)}": COLOURS[code]
        for code, name in names.items()
        if (codes == code).any()
    }

    fig, axes, _ = grids.draw_cells(
        grids.Fold(visited.shape, visited.shape[1], (length,)), codes, COLOURS
    )
    fig.set_size_inches(4.2, 4.2)
    starts = sorted({int(rows[0]) for rows in queries_of.values()} - {0})
    notes = []
    if 0 < len(starts) < 64:
        axes.hlines(np.array(starts) - 0.5, -0.5, visited.shape[1] - 0.5, color=style.PAPER, lw=1.2)
        notes.append("A white line starts the next block's queries.")
    if visited.shape != (length, key_length):
        notes.append(f"Cropped to the first {LONGEST:,} queries and keys.")
    if log.truncated:
        notes.append(recorded.TRUNCATED)
    axes.set_ylabel("query", fontsize=9, color=style.MUTED)
    axes.set_xlabel("key", fontsize=9, color=style.MUTED)
    axes.xaxis.set_label_position("top")
    title = f"The kernel visited {_share(visited)} of the query × key pairs"
    grids.caption(axes, title, key, notes)
    return style.picture(fig, " ".join([f"{title} ({'; '.join(key)}).", *notes]))


def _share(mask: np.ndarray) -> str:
    share = mask.mean()
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def _rows_by_block(log: AccessLog, name: str, kind: str) -> tuple[dict[int, np.ndarray], int]:
    """The rows of the array's first [length, dim] matrix that each block touched; and length."""
    array, records = recorded.accesses_to(log, name, kind)
    if len(array.shape) < 2:
        raise ValueError(f"{name} has shape {array.shape}; tiles needs [..., length, dim]")
    length, dim = array.shape[-2:]
    offsets = recorded.offsets_of(array, np.arange(min(length, LONGEST) * dim))
    order = np.argsort(offsets)
    touched = recorded.element_touches(array, records)
    found, places = recorded.places_in(offsets[order], touched.offsets)
    blocks, rows = np.divmod(
        np.unique(touched.blocks[found] * length + order[places] // dim), length
    )
    return {int(block): rows[blocks == block] for block in np.unique(blocks)}, length
