"""Diagrams for the first lesson: how threads are numbered, and how an image lies in memory."""

from warpwise.show import style
from warpwise.show.style import Picture


def grid_of_blocks(blocks: int = 3, threads: int = 4) -> Picture:
    """A small launch, and the element that each of its threads takes."""
    cell, gap, left = 2.0, 0.7, 7.2
    block_width = threads * cell + gap
    width = left + blocks * (block_width + gap) + gap
    fig = style.figure(8.6, 2.9)
    axes = style.sheet(fig.add_subplot(), width, 11.6)
    style.title(
        axes, f"kernel[{blocks}, {threads}]: a grid of {blocks} blocks of {threads} threads"
    )
    style.box(axes, left, 0.3, width - left, 5.7, fill=style.PAPER, edge=style.RULE)
    array_left = (left + width - blocks * threads * cell) / 2
    for block in range(blocks):
        colour = style.PALETTE[block % len(style.PALETTE)]
        x = left + gap + block * (block_width + gap)
        style.box(axes, x, 0.9, block_width, 4.5, fill=style.tint(colour, 0.12), edge=colour)
        style.label(axes, x + block_width / 2, 1.9, f"block {block}", fontweight="bold")
        for thread in range(threads):
            i, fill = block * threads + thread, style.tint(colour, 0.5)
            thread_x, element_x = x + gap / 2 + thread * cell, array_left + i * cell
            style.box(axes, thread_x, 3, cell, cell, str(thread), fill=fill)
            style.box(axes, element_x, 8, cell, cell, str(i), fill=fill)
            style.arrow(axes, (thread_x + cell / 2, 5), (element_x + cell / 2, 8), colour)
    for y, name in ((1.9, "cuda.blockIdx.x"), (4, "cuda.threadIdx.x"), (9, "element i")):
        style.label(axes, left - 0.5, y, name, ha="right", family=style.MONOSPACE)
    formula = "i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x"
    style.label(axes, (left + width) / 2, 11.1, formula, family=style.MONOSPACE)
    return style.picture(
        fig,
        f"A grid of {blocks} blocks, each with threads numbered 0 to {threads - 1}. "
        f"Each thread points at one element of an array: {formula}.",
    )


def rows_in_memory(rows: int = 3, columns: int = 5) -> Picture:
    """A matrix, and the single line of memory that holds it."""
    cell = 2.0
    memory_left = columns * cell + 4
    width = memory_left + rows * columns * cell
    fig = style.figure(8.6, 2.0)
    axes = style.sheet(fig.add_subplot(), width, rows * cell + 2)
    top, middle = 1.8, 1.8 + rows * cell / 2
    style.label(axes, 0, 0.7, "x[row, col]", ha="left", fontweight="bold")
    style.label(axes, memory_left, 0.7, "the same values in memory", ha="left", fontweight="bold")
    for row in range(rows):
        fill = style.tint(style.PALETTE[row % len(style.PALETTE)], 0.45)
        for column in range(columns):
            name = f"{row},{column}"
            style.box(axes, column * cell, top + row * cell, cell, cell, name, fill=fill)
            x = memory_left + (row * columns + column) * cell
            style.box(axes, x, middle - cell / 2, cell, cell, name, fill=fill)
    style.arrow(axes, (columns * cell + 0.6, middle), (memory_left - 0.6, middle))
    start = memory_left + cell / 2
    for steps, y, words in (
        (1, middle - 1.7, "next column: the next element"),
        (columns, middle + 1.7, "next row: a whole row away"),
    ):
        style.arrow(axes, (start, y), (start + steps * cell, y), style.INK)
        style.label(axes, start + steps * cell + 0.4, y, words, ha="left")
    return style.picture(
        fig,
        "A matrix is stored row after row: the next column is the next element in memory, "
        "and the next row is a whole row away.",
    )
