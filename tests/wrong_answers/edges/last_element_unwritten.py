# Rejected: wrong values never written
# Nothing writes the last element.
from numba import cuda


@cuda.jit
def edges(x, out):
    i = cuda.grid(1)
    if i + 1 < x.size:
        out[i] = abs(x[i + 1] - x[i])
