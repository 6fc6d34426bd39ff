# Rejected: over budget float64
# A Python float argument is a float64 too.
from numba import cuda, float32


@cuda.jit
def contrast(x, out, amount):
    i = cuda.grid(1)
    if i < x.size:
        middle = float32(0.5)
        stretched = (x[i] - middle) * amount + middle
        out[i] = min(max(stretched, float32(0)), float32(1))
