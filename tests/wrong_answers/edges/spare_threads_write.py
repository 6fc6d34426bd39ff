# Rejected: fault out-of-bounds
# The else also takes the threads past the end.
from numba import cuda


@cuda.jit
def edges(x, out):
    i = cuda.grid(1)
    if i + 1 < x.size:
        out[i] = abs(x[i + 1] - x[i])
    else:
        out[i] = 0
