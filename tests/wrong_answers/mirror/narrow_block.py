# Rejected: over budget sectors
# Warps run along rows, but each spans only two columns.
from numba import cuda


@cuda.jit
def mirror(x, out):
    height, width = x.shape
    col, row = cuda.grid(2)
    if row < height and col < width:
        out[row, col] = x[row, width - 1 - col]


def launch(x, out):
    height, width = x.shape
    block = (2, 128)
    grid = ((width + 1) // 2, (height + 127) // 128)
    mirror[grid, block](x, out)
