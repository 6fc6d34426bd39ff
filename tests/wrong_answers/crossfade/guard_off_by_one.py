# Rejected: fault out-of-bounds
# The last element is size - 1.
from numba import cuda


@cuda.jit
def crossfade(a, b, mix, out):
    i = cuda.grid(1)
    if i <= out.size:
        start = a[i]
        difference = b[i] - start
        out[i] = start + mix[i] * difference
