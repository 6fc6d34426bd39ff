# Rejected: fault out-of-bounds
# Only the write is guarded.
from numba import cuda


@cuda.jit
def crossfade(a, b, mix, out):
    i = cuda.grid(1)
    start = a[i]
    if i < out.size:
        difference = b[i] - start
        out[i] = start + mix[i] * difference
