# Fades from a (where mix is 0) to b (where mix is 1), in one trip through memory.
from numba import cuda


@cuda.jit
def crossfade(a, b, mix, out):
    i = cuda.grid(1)
    if i < out.size:
        # Local variables live in registers: these two cost no memory traffic.
        start = a[i]
        difference = b[i] - start
        out[i] = start + mix[i] * difference
