# Rejected: over budget float64
# The arithmetic is over by the time of the conversion.
from numba import cuda, float32


@cuda.jit
def contrast(x, out, amount):
    i = cuda.grid(1)
    if i < x.size:
        stretched = float32((x[i] - 0.5) * amount + 0.5)
        out[i] = min(max(stretched, float32(0)), float32(1))
