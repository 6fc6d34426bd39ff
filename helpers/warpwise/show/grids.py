"""Laying an array of any rank out as rows and columns of coloured cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from warpwise.show import style
from warpwise.show.recorded import plural

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDEST_INCHES = 8.0
TALLEST_INCHES = 4.2
LARGEST_CELL_INCHES = 0.32
MOST_CHANNELS = 4  # a last dimension this short holds a pixel's colours, and joins the columns


@dataclass(frozen=True)
class Fold:
    """Row-major elements on a page: element `row * columns + column` lies at (row, column)."""

    shape: tuple[int, ...]
    columns: int
    row_shape: tuple[int, ...]  # the dimensions that run down the page; none for a wrapped list
    channels: int = 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rows(self) -> int:
        return math.ceil(self.size / self.columns)

    @property
    def rows_per_plane(self) -> int:
        return self.row_shape[-1] if len(self.row_shape) > 1 else self.rows

    def row_label(self, row: int) -> str:
        if not self.row_shape:
            return f"{row * self.columns:,}"
        return ", ".join(str(index) for index in np.unravel_index(row, self.row_shape))


def fold(shape: Sequence[int], longest_row: int = 256) -> Fold:
    """The last dimension runs across the page and the others down it; a list wraps like text."""
    shape = tuple(shape)
    size = math.prod(shape)
    if size == max(shape, default=1):
        columns = 32  # a warp to a row, while that keeps the page twice as wide as it is tall
        while columns * columns < 2 * size and columns < longest_row:
            columns *= 2
        return Fold(shape, min(columns, size), ())
    while shape[0] == 1:
        shape = shape[1:]
    if len(shape) == 3 and shape[-1] <= MOST_CHANNELS:
        return Fold(shape, shape[1] * shape[2], shape[:1], channels=shape[2])
    return Fold(shape, shape[-1], shape[:-1])


def draw_cells(
    layout: Fold,
    codes: np.ndarray,
    colours: Sequence[str],
    step: tuple[int, int] = (1, 1),
) -> tuple[Figure, Axes, float]:
    """Paint `colours[code]` in each cell, which stands for `step` rows and columns of elements.

    Returns the figure, its axes, and the shorter side of a cell in inches.
    """
    from matplotlib.colors import to_rgba_array

    rows, columns = codes.shape
    side = min(LARGEST_CELL_INCHES, WIDEST_INCHES / columns, TALLEST_INCHES / rows)
    # Square cells, unless they would shrink the page to a sliver.
    width = max(side * columns, min(3.0, LARGEST_CELL_INCHES * columns))
    height = max(side * rows, min(1.0, 0.25 * rows))
    fig = style.figure(width, height)
    fig.set_layout_engine("none")  # labels grow outwards, so cells keep the size chosen here
    axes = fig.add_axes((0, 0, 1, 1))
    axes.imshow(to_rgba_array(list(colours))[codes], interpolation="nearest", aspect="auto")
    side = min(width / columns, height / rows)
    if side > 0.06:
        axes.vlines(
            np.arange(1, columns) - 0.5,
            -0.5,
            rows - 0.5,
            color=style.PAPER,
            lw=side * 4,
            snap=False,
        )
        axes.hlines(
            np.arange(1, rows) - 0.5,
            -0.5,
            columns - 0.5,
            color=style.PAPER,
            lw=side * 4,
            snap=False,
        )
    plane_rows = layout.rows_per_plane / step[0]
    if plane_rows > 1 and plane_rows * height / rows > 0.1:
        between_planes = np.arange(plane_rows, rows - 0.5, plane_rows) - 0.5
        axes.hlines(between_planes, -0.5, columns - 0.5, color=style.INK, lw=1)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    _label_edges(axes, layout, (rows * step[0], columns * step[1]), step, (height, width))
    return fig, axes, side


def _label_edges(
    axes: Axes,
    layout: Fold,
    covered: tuple[int, int],
    step: tuple[int, int],
    inches: tuple[float, float],
) -> None:
    rows, columns = min(covered[0], layout.rows), min(covered[1], layout.columns)
    down = _rows_to_label(rows, layout.rows_per_plane, closest=rows * 0.18 / inches[0])
    column_gap = layout.channels * _power_of_two(columns * 0.5 / inches[1] / layout.channels)
    across = range(0, columns, column_gap)
    sign = "" if layout.row_shape or layout.rows == 1 else "+"
    if layout.rows == 1 and not layout.row_shape:
        down = []
    axes.set_yticks([row // step[0] for row in down], [layout.row_label(row) for row in down])
    axes.set_xticks(
        [column // step[1] for column in across],
        [f"{sign}{column // layout.channels}" for column in across],
    )
    axes.xaxis.tick_top()
    axes.tick_params(length=2, color=style.RULE, labelcolor=style.MUTED, labelsize=8)
    axes.spines[:].set_visible(False)


def _rows_to_label(rows: int, plane: int, closest: float) -> list[int]:
    """Round row numbers, counted afresh in each plane, at least `closest` rows apart."""
    gap = _power_of_two(closest)
    within = range(0, plane if plane >= rows else max(1, plane - gap + 1), gap)
    starts = range(0, rows, plane * _power_of_two(closest / plane))
    return [start + row for start in starts for row in within if start + row < rows]


def _power_of_two(at_least: float) -> int:
    return 2 ** max(0, math.ceil(math.log2(at_least)))


def caption(axes: Axes, title: str, colours: dict[str, str], notes: Sequence[str]) -> None:
    """A title above the cells; a key and notes below them."""
    from matplotlib.patches import Patch
    from matplotlib.transforms import offset_copy

    style.title(axes, title)
    per_row = 5 if max(map(len, colours)) < 16 else 3
    below = offset_copy(axes.transAxes, axes.get_figure(), y=-8, units="points")  # type: ignore[arg-type]
    axes.legend(
        [Patch(facecolor=colour, edgecolor=style.RULE, lw=0.5) for colour in colours.values()],
        list(colours),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=below,
        ncols=min(len(colours), per_row),
        borderaxespad=0,
        borderpad=0,
        handlelength=1.2,
        columnspacing=1.4,
        frameon=False,
        fontsize=9,
        labelcolor=style.INK,
    )
    if notes:
        axes.annotate(
            "\n".join(notes),
            (0, 0),
            xytext=(0, -12 - 14 * math.ceil(len(colours) / per_row)),
            xycoords="axes fraction",
            textcoords="offset points",
            va="top",
            fontsize=9,
            color=style.MUTED,
        )


def array_name(name: str, shape: Sequence[int]) -> str:
    if len(shape) < 2:
        return f"{name} ({plural(math.prod(shape), 'element')})"
    return f"{name} ({' × '.join(f'{size:,}' for size in shape)})"
