"""Where in an output the errors lie."""

import math
from typing import Any

import numpy as np

from warpwise.show import grids, style
from warpwise.show.charts import to_numpy
from warpwise.show.recorded import plural
from warpwise.show.style import Picture

MOST_ROWS, MOST_COLUMNS = 128, 256
# Where one cell stands for many elements, the highest code among them wins.
PADDING, RIGHT, UNWRITTEN, WRONG = range(4)
COLOURS = (style.PAPER, style.tint(style.SKY, 0.3), style.INK, style.RED)


def errors(
    got: Any, expected: Any, *, rtol: float = 1e-4, atol: float = 1e-5, name: str = "the output"
) -> Picture:
    """Show where `got` is further than atol + rtol * |expected| from `expected`. NaN is wrong."""
    got, expected = to_numpy(got), to_numpy(expected)
    if got.shape != expected.shape:
        raise ValueError(f"the shapes differ: got {got.shape}, expected {expected.shape}")
    return error_map(~np.isclose(got, expected, rtol=rtol, atol=atol), None, name)


def error_map(wrong: np.ndarray, unwritten: np.ndarray | None, name: str) -> Picture:
    """Show two masks over an output. A large one is shrunk, never cropped, so no error hides."""
    wrong = np.asarray(wrong, dtype=bool)
    unwritten = np.zeros_like(wrong) if unwritten is None else np.asarray(unwritten, dtype=bool)
    if unwritten.shape != wrong.shape:
        raise ValueError(f"the masks' shapes differ: {wrong.shape} and {unwritten.shape}")
    if wrong.size == 0:
        raise ValueError(f"{name} is empty, so there is nothing to draw")
    layout = grids.fold(wrong.shape)
    codes = np.full(layout.rows * layout.columns, PADDING, dtype=np.uint8)
    codes[: wrong.size] = RIGHT
    codes[: wrong.size][wrong.ravel()] = WRONG
    codes[: wrong.size][unwritten.ravel()] = UNWRITTEN
    tally = {
        "right": (int(np.count_nonzero(codes == RIGHT)), RIGHT),
        "wrong": (int(np.count_nonzero(codes == WRONG)), WRONG),
        "never written": (int(np.count_nonzero(codes == UNWRITTEN)), UNWRITTEN),
    }
    key = {f"{count:,} {word}": COLOURS[code] for word, (count, code) in tally.items() if count}

    step = math.ceil(layout.rows / MOST_ROWS), math.ceil(layout.columns / MOST_COLUMNS)
    page = codes.reshape(layout.rows, layout.columns)
    for axis, size in enumerate(step):
        page = np.maximum.reduceat(page, np.arange(0, page.shape[axis], size), axis=axis)
    fig, axes, _ = grids.draw_cells(layout, page, COLOURS, step)
    notes = []
    if step != (1, 1):
        notes.append(f"A cell shows the worst of {plural(math.prod(step), 'element')}.")
    verdict = "No errors in" if tally["right"][0] == wrong.size else "Where the errors lie in"
    title = f"{verdict} {grids.array_name(name, wrong.shape)}"
    grids.caption(axes, title, key, notes)
    return style.picture(fig, " ".join([f"{title}: {', '.join(key)}.", *notes]))
