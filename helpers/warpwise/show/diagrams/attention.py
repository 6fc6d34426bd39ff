"""Diagrams for the lesson on window attention."""

import math

import numpy as np

from warpwise.show import style
from warpwise.show.style import BLUE, EMPTY, GREEN, INK, MUTED, ORANGE, PINK, SKY, Picture, tint

SCORES = (1.0, 0.3, 2.0, 1.5)  # what the online softmax meets, in order


def band() -> Picture:
    """The scores that a window keeps, and the rows of q, v and out that meet in one query."""
    length, window, query, dim = 14, 2, 7, 3
    fig = style.figure(8.2, 4.0)
    axes = style.sheet(fig.add_subplot(), 37, 17.6)
    top, scores_left = 1.6, 7

    for i, j in np.ndindex(length, length):
        fill = EMPTY if abs(i - j) > window else ORANGE if i == query else tint(BLUE, 0.55)
        style.box(axes, scores_left + j, top + i, 1, 1, fill=fill)
    style.label(axes, scores_left + length / 2, 0.6, "scores = q @ k.T", fontweight="bold")
    style.label(axes, scores_left + length / 2, 16.5, "key j →", color=MUTED)
    style.label(
        axes, scores_left + 10.5, top + 2.5, "outside the window:\nnever needed", color=MUTED
    )

    for left, name, reach in ((2, "q", 0), (26, "v", window), (33, "out", 0)):
        style.label(axes, left + dim / 2, 0.6, name, fontweight="bold")
        for row, column in np.ndindex(length, dim):
            fill = ORANGE if abs(row - query) <= reach else tint(BLUE, 0.2)
            style.box(axes, left + column, top + row, 1, 1, fill=fill)

    middle = top + query + 0.5
    style.label(axes, 1.6, middle, "query i", ha="right")
    for start, end, text in ((5.1, 6.9, ""), (21.1, 25.9, "softmax"), (29.1, 32.9, "average")):
        style.arrow(axes, (start, middle), (end, middle), INK)
        style.label(axes, (start + end) / 2, middle - 0.8, text)
    return style.picture(
        fig,
        "A square matrix of scores in which only a band along the diagonal is needed. One query's "
        "five scores weigh five rows of v, whose average is one row of the output.",
    )


def online_softmax() -> Picture:
    """The weights so far after each score, relative to the highest score so far."""
    fig = style.figure(8.6, 2.7)
    for count, axes in enumerate(fig.subplots(1, len(SCORES), sharey=True), start=1):
        seen, top = SCORES[:count], max(SCORES[:count])
        old_top = max(seen[:-1], default=top)
        weights = [math.exp(score - top) for score in seen]
        bars = axes.bar(range(count), weights, color=[BLUE] * (count - 1) + [ORANGE], zorder=2)
        axes.bar_label(bars, fmt="%.2f", fontsize=8, color=INK)
        if top > old_top:
            old_weights = [math.exp(score - old_top) for score in seen[:-1]]
            axes.bar(range(count - 1), old_weights, color=tint(BLUE, 0.15))
            note = f"new top: all × {math.exp(old_top - top):.2f}"
            style.label(axes, -0.4, 1.22, note, ha="left", color=BLUE, fontweight="bold")
        axes.set(xlim=(-0.6, len(SCORES) - 0.4), ylim=(0, 1.35), yticks=[0, 1])
        axes.set_xticks(range(count), [str(score) for score in seen])
        axes.set_xlabel("score", fontsize=9, color=MUTED)
        style.title(axes, f"top {top}, total {sum(weights):.2f}")
        style.tidy(axes)
    fig.axes[0].set_ylabel("exp(score − top)", fontsize=9, color=MUTED)
    return style.picture(
        fig,
        "Four scores arrive one by one. The third is a new maximum, so the two earlier weights "
        "both shrink by the same factor, 0.37.",
    )


def tile_kinds() -> Picture:
    """The tiles of a band: wholly inside it, on its edge, or outside."""
    tiles, size, window = 8, 4, 8
    fills = {"inside: no mask": tint(BLUE, 0.55), "edge: masked": tint(ORANGE, 0.55)}
    inside, edge = fills.values()
    fig = style.figure(4.8, 4.4)
    axes = style.sheet(fig.add_subplot(), tiles * size, tiles * size)

    positions = np.arange(tiles * size)
    visible = abs(positions[:, None] - positions) <= window
    for row, column in np.ndindex(tiles, tiles):
        tile = visible[row * size : (row + 1) * size, column * size : (column + 1) * size]
        fill = inside if tile.all() else edge if tile.any() else EMPTY
        style.box(axes, column * size, row * size, size, size, fill=fill)
    queries, keys = np.nonzero(visible)
    axes.scatter(keys + 0.5, queries + 0.5, s=5, color=INK, linewidths=0, zorder=3)
    style.label(axes, tiles * size / 2, -1.2, "keys → (a dot is a pair in the window)", color=MUTED)
    style.label(axes, -1.2, tiles * size / 2, "← queries", color=MUTED, rotation=90)
    style.legend(fig, fills | {"outside: skipped": EMPTY})
    return style.picture(
        fig,
        "A band of dots over a grid of tiles. Tiles along the diagonal are full, those beside them "
        "are partly filled and need a mask, and the rest are empty and skipped.",
    )


def fragments() -> Picture:
    """Which lane holds which elements in an m16n8k8 product."""
    quad = {4: SKY, 5: ORANGE, 6: GREEN, 7: PINK}
    fig = style.figure(7.8, 4.6)
    axes = style.sheet(fig.add_subplot(), 32, 18)

    def pair(x: float, y: float, width: int, height: int, lane: int) -> None:
        fill, ink = (tint(quad[lane], 0.7), INK) if lane in quad else (EMPTY, MUTED)
        style.box(axes, x, y, width, height, str(lane), fill=fill, color=ink, fontsize=8)

    for left, heading in ((0, "c: 16 × 8"), (12, "a: 16 × 8")):
        style.label(axes, left + 4, 0.6, heading, fontweight="bold")
        for row, t in np.ndindex(16, 4):
            pair(left + 2 * t, 1.5 + row, 2, 1, 4 * (row % 8) + t)
    style.label(axes, 28, 4.6, "b: 8 × 8", fontweight="bold")
    for t, column in np.ndindex(4, 8):
        pair(24 + column, 5.5 + 2 * t, 1, 2, 4 * column + t)
    style.label(axes, 10, 9.5, "+=", fontsize=14)
    style.label(axes, 22, 9.5, "@", fontsize=14)
    style.label(axes, 28, 15.5, "Each box is two elements,\nand names their lane.", color=MUTED)
    return style.picture(
        fig,
        "The three matrices of one tensor-core instruction, divided among 32 lanes. Lanes 4 to 7 "
        "hold rows 1 and 9 of both c and a, two neighbouring elements each, and column 1 of b.",
    )
