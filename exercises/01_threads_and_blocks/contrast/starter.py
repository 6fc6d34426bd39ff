# out[i] = (x[i] - 0.5) * amount + 0.5, kept between 0 and 1. amount is a Python float.
# It is launched for you with at least one thread per element.
# The values are right already. Budget: no float64 arithmetic.
from numba import cuda, float32


@cuda.jit
def contrast(x, out, amount):
    i = cuda.grid(1)
    if i < x.size:
        # TODO: keep every step in float32.
        stretched = (x[i] - 0.5) * amount + 0.5
        out[i] = min(max(stretched, 0.0), 1.0)
