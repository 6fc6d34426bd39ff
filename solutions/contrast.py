# Stretches values away from mid gray and keeps them between 0 and 1, all in float32.
from numba import cuda, float32


@cuda.jit
def contrast(x, out, amount):
    i = cuda.grid(1)
    if i < x.size:
        # One float64 operand widens the whole expression, and an argument counts like a literal.
        middle = float32(0.5)
        stretched = (x[i] - middle) * float32(amount) + middle
        out[i] = min(max(stretched, float32(0)), float32(1))
