# Flips an image from left to right, with each warp on 32 neighbouring elements of one row.
from numba import cuda


@cuda.jit
def mirror(x, out):
    height, width = x.shape
    # The first value changes fastest within a warp, and the column changes fastest in memory.
    col, row = cuda.grid(2)
    if row < height and col < width:
        # Reading backwards costs nothing: only the set of sectors counts, not their order.
        out[row, col] = x[row, width - 1 - col]


def launch(x, out):
    height, width = x.shape
    block = (32, 8)
    grid = ((width + 31) // 32, (height + 7) // 8)
    mirror[grid, block](x, out)
