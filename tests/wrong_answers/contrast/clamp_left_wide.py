# Rejected: over budget float64
# The bounds of the clamp are float64 literals.
from numba import cuda, float32


@cuda.jit
def contrast(x, out, amount):
    i = cuda.grid(1)
    if i < x.size:
        middle = float32(0.5)
        stretched = (x[i] - middle) * float32(amount) + middle
        out[i] = min(max(stretched, 0.0), 1.0)
