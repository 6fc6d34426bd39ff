# Rejected: wrong values never written
# The kernel's axes are swapped, and the grid's are not.
from numba import cuda


@cuda.jit
def mirror(x, out):
    height, width = x.shape
    col, row = cuda.grid(2)
    if row < height and col < width:
        out[row, col] = x[row, width - 1 - col]


def launch(x, out):
    height, width = x.shape
    block = (32, 8)
    grid = ((height + 31) // 32, (width + 7) // 8)
    mirror[grid, block](x, out)
