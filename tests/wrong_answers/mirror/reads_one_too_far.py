# Rejected: fault out-of-bounds
# The last column is width - 1.
from numba import cuda


@cuda.jit
def mirror(x, out):
    height, width = x.shape
    col, row = cuda.grid(2)
    if row < height and col < width:
        out[row, col] = x[row, width - col]


def launch(x, out):
    height, width = x.shape
    block = (32, 8)
    grid = ((width + 31) // 32, (height + 7) // 8)
    mirror[grid, block](x, out)
