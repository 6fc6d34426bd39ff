"""Diagrams for the lessons on reductions, atomics and scans."""

from warpwise.show import style
from warpwise.show.style import BLUE, GREEN, INK, MUTED, ORANGE, RULE, Picture, tint

VALUES = (3, 1, 4, 1, 5, 9, 2, 6)  # what the tree, the butterfly and the scan add up


def who_sees_what() -> Picture:
    """Registers belong to a thread, shared memory to a block, and global memory to all."""
    fig = style.figure(8.4, 2.9)
    axes = style.sheet(fig.add_subplot(), 28, 9.4)
    for block in range(2):
        left = 0.2 + 10.2 * block
        style.box(axes, left, 0.2, 9.6, 6.2, fill=style.PAPER, edge=RULE)
        style.label(axes, left + 4.8, 0.9, f"block {block}", fontweight="bold")
        for thread in range(3):
            centre = left + 1.8 + 3 * thread
            style.box(axes, centre - 1.4, 1.6, 2.8, 1.4, f"thread {thread}", fill=tint(GREEN))
            style.arrow(axes, (centre, 3.0), (centre, 4.4))
        style.box(axes, left + 0.4, 4.4, 8.8, 1.4, "shared memory", fill=tint(ORANGE))
        style.arrow(axes, (left + 4.8, 6.4), (left + 4.8, 7.6))
    style.box(axes, 0.2, 7.6, 19.8, 1.4, "global memory: your tensors", fill=tint(BLUE))
    notes = {
        2.3: "registers: one thread's own",
        5.1: "on the chip: one block's own",
        8.3: "large and slow: everyone's",
    }
    for middle, note in notes.items():
        style.label(axes, 20.6, middle, note, ha="left")
    return style.picture(
        fig,
        "Two blocks of threads. Each thread has its own registers, each block its own shared "
        "memory, and all of them reach the same global memory.",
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


def lost_update() -> Picture:
    """Two threads add to one total at once, without and with an atomic."""
    fig = style.figure(8.6, 3.0)
    axes = style.sheet(fig.add_subplot(), 26, 9)
    stories = {
        "total += value": [
            (0, "reads 10", 10),
            (1, "reads 10", 10),
            (0, "writes 13", 13),
            (1, "writes 14", 14),
        ],
        "atomicAdd(&total, value)": [(0, "10 → 13", 13), (1, "13 → 17", 17)],
    }
    for side, (heading, steps) in enumerate(stories.items()):
        left, height = 1.5 + 13 * side, 5.2 / len(steps)
        style.label(axes, left + 5.2, 0.4, heading, family=style.MONOSPACE, fontweight="bold")
        for across, caption in ((2, "A adds 3"), (6.2, "B adds 4"), (9.6, "total")):
            style.label(axes, left + across, 1.7, caption, color=MUTED)
        for step, (thread, action, total) in enumerate(steps):
            top, fill = 2.4 + height * step, tint((BLUE, ORANGE)[thread])
            style.box(axes, left + 4.2 * thread, top, 4, height, action, fill=fill)
            style.box(axes, left + 8.6, top, 2, height, str(total))
        style.label(axes, left + 5.2, 8.4, ("A's 3 is lost", "each addition is one step")[side])
    style.arrow(axes, (0.8, 2.4), (0.8, 7.6))
    style.label(axes, 0.6, 1.7, "time", color=MUTED)
    return style.picture(
        fig,
        "With a plain addition, two threads both read 10 and write 13 and 14, so one addition is "
        "lost. With atomicAdd the total goes from 10 to 13 to 17.",
    )


def scan() -> Picture:
    """Eight slots become running totals in three rounds."""
    fig = style.figure(7.6, 3.5)
    axes = style.sheet(fig.add_subplot(), 22, 10)
    slots = range(len(VALUES))
    sums = list(VALUES)
    for slot in slots:
        style.label(axes, 6.5 + 1.9 * slot, 0.3, f"[{slot}]", color=MUTED)
    for step, distance in enumerate((0, 1, 2, 4)):
        top = 0.8 + 2.5 * step
        caption = f"distance = {distance}" if distance else "x"
        style.label(axes, 5.2, top + 0.5, caption, ha="right", family=style.MONOSPACE)
        if distance:
            for slot in reversed(slots[distance:]):
                sums[slot] += sums[slot - distance]
                start = (6.5 + 1.9 * (slot - distance), top - 1.5)
                style.arrow(axes, start, (6.5 + 1.9 * slot, top))
        for slot in slots:
            fill = tint(GREEN) if slot < max(1, 2 * distance) else style.EMPTY
            style.box(axes, 5.7 + 1.9 * slot, top, 1.6, 1, str(sums[slot]), fill=fill)
    style.legend(fig, {"holds its final total": tint(GREEN), "not yet": style.EMPTY})
    return style.picture(
        fig,
        "Each of eight slots adds the slot 1, then 2, then 4 places to its left. At the end "
        "they hold the running totals 3, 4, 8, 9, 14, 23, 25 and 31.",
    )
