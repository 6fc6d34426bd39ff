# Rejected: fault out-of-bounds
# The last thread reads its neighbour past the end.
from numba import cuda


@cuda.jit
def edges(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = abs(x[i + 1] - x[i])
