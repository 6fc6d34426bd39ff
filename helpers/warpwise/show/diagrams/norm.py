"""Diagrams for the lesson on instance norm."""

import numpy as np

from warpwise.show import style
from warpwise.show.style import BLUE, GREEN, INK, MUTED, ORANGE, PINK, RULE, Picture, tint

VALUES = (3, 1, 4, 1, 5, 9, 2, 6)  # what the tree and the butterfly add up


def planes() -> Picture:
    """Every value of a plane feeds two numbers, and those two feed every output."""
    fig = style.figure(8.6, 2.9)
    axes = style.sheet(fig.add_subplot(), 29, 9.4)
    for left, heading in (
        (1.6, "x: [batch, channels, height, width]"),
        (22.6, "y: the same shape"),
    ):
        style.label(axes, left + 2.6, 0.4, heading, fontweight="bold")
        for depth, colour in ((2, GREEN), (1, ORANGE)):
            shift = 0.6 * depth
            style.box(axes, left + shift, 2.6 - shift, 4, 4, fill=tint(colour, 0.4))
        for row, column in np.ndindex(4, 4):
            style.box(axes, left + column, 2.6 + row, 1, 1, fill=tint(BLUE, 0.5))
    style.box(axes, 11.6, 3.4, 5.2, 2.4, "mean\nvariance", fill=tint(BLUE, 0.2), edge=BLUE)
    for row in range(4):
        style.arrow(axes, (7.1, 3.1 + row), (11.5, 4.0 + 0.4 * row), BLUE)
        style.arrow(axes, (16.9, 4.0 + 0.4 * row), (22.4, 3.1 + row), BLUE)
    style.label(axes, 3.6, 7.3, "one plane, x[n, c]", color=MUTED)
    style.label(axes, 9.4, 7.3, "all values in", color=MUTED)
    style.label(axes, 19.4, 7.3, "all values out", color=MUTED)
    style.label(axes, 14.2, 8.8, "y = (x − mean) / √(variance + eps)", fontsize=11)
    return style.picture(
        fig,
        "A stack of planes. Every value of the front plane flows into one mean and one variance, "
        "which flow into every value of the output plane.",
    )


def tree() -> Picture:
    """Eight slots of shared memory, folded in half three times."""
    fig = style.figure(7.6, 3.5)
    axes = style.sheet(fig.add_subplot(), 22, 10)
    slots, half = list(VALUES), len(VALUES)
    for slot in range(len(slots)):
        style.label(axes, 5.5 + 1.8 * slot, 0.3, f"[{slot}]", color=MUTED)
    for step in range(4):
        top = 0.8 + 2.5 * step
        caption = f"half = {half}" if step else "partial"
        style.label(axes, 4.2, top + 0.5, caption, ha="right", family=style.MONOSPACE)
        for slot, value in enumerate(slots):
            fill, ink = (tint(BLUE), INK) if slot < half else (style.EMPTY, MUTED)
            style.box(axes, 4.7 + 1.8 * slot, top, 1.6, 1, str(value), fill=fill, color=ink)
        half //= 2
        if half:
            axes.plot([4.5, 19.1], [top + 1.3] * 2, color=ORANGE, lw=2, zorder=0)
            style.label(axes, 19.4, top + 1.3, "barrier", ha="left")
        for slot in range(half):
            for source in (slot, slot + half):
                style.arrow(axes, (5.5 + 1.8 * source, top + 1), (5.5 + 1.8 * slot, top + 2.5))
            slots[slot] += slots[slot + half]
    return style.picture(
        fig,
        "Eight slots are summed in three rounds. In each, the upper half is added to the lower "
        "half, and a barrier comes before each round. Slot 0 ends with the total, 31.",
    )


def butterfly() -> Picture:
    """Eight lanes swap with the lane 4, 2 and 1 away, and all end with the total."""
    fig = style.figure(7.6, 3.5)
    axes = style.sheet(fig.add_subplot(), 22, 10)
    lanes = range(len(VALUES))
    held = list(VALUES)
    for lane in lanes:
        style.label(axes, 6.5 + 1.9 * lane, 0.3, f"lane {lane}", color=MUTED)
    for step, distance in enumerate((0, 4, 2, 1)):
        top = 0.8 + 2.5 * step
        caption = f"distance = {distance}" if distance else "value"
        style.label(axes, 5.2, top + 0.5, caption, ha="right", family=style.MONOSPACE)
        if distance:
            held = [held[lane] + held[lane ^ distance] for lane in lanes]
            for lane in lanes:
                colour = BLUE if lane in (0, distance) else RULE
                start = (6.5 + 1.9 * (lane ^ distance), top - 1.5)
                style.arrow(axes, start, (6.5 + 1.9 * lane, top), colour)
        for lane in lanes:
            style.box(axes, 5.7 + 1.9 * lane, top, 1.6, 1, str(held[lane]), fill=tint(GREEN))
    return style.picture(
        fig,
        "Eight lanes each add the value of the lane 4 away, then 2 away, then 1 away. After the "
        "three rounds every lane holds the total, 31.",
    )


def split() -> Picture:
    """One plane shared among four blocks, in two launches."""
    fig = style.figure(8.2, 3.9)
    axes = style.sheet(fig.add_subplot(), 26, 12.2)
    rows = {0.7: "a plane of x", 3.0: "launch 1: measure", 5.2: "partials"}
    rows |= {9.2: "launch 2: normalize", 11.5: "a plane of y"}
    for middle, caption in rows.items():
        style.label(axes, 5.4, middle, caption, ha="right")
    for part, colour in enumerate((BLUE, ORANGE, GREEN, PINK)):
        left, centre = 6 + 5 * part, 8.5 + 5 * part
        for top in (0.2, 11.0):
            style.box(axes, left, top, 5, 1, f"chunk {part}", fill=tint(colour, 0.45))
        for top in (2.4, 8.6):
            style.box(
                axes, centre - 1.5, top, 3, 1.2, f"block {part}", fill=style.PAPER, edge=colour
            )
        style.box(axes, centre - 2.3, 4.7, 4.6, 1, "count, mean, m2", fill=tint(colour, 0.2))
        for start, end in ((1.2, 2.4), (3.6, 4.7), (9.8, 11.0)):
            style.arrow(axes, (centre, start), (centre, end))
        for reader in range(4):
            style.arrow(axes, (centre, 5.7), (8.2 + 5 * reader + 0.2 * part, 8.6), RULE)
    axes.plot([6, 26], [6.6, 6.6], color=INK, lw=1.5, ls="--")
    style.label(axes, 5.4, 6.6, "launch 1 ends", ha="right", fontweight="bold")
    return style.picture(
        fig,
        "In the first launch four blocks each measure a chunk of a plane and write its moments. "
        "In the second, each block reads all four sets of moments and normalises its own chunk.",
    )
