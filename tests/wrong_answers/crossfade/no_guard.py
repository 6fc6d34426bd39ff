# Rejected: fault out-of-bounds
# The spare threads run on past the end.
from numba import cuda


@cuda.jit
def crossfade(a, b, mix, out):
    i = cuda.grid(1)
    if i >= 0:
        start = a[i]
        difference = b[i] - start
        out[i] = start + mix[i] * difference
