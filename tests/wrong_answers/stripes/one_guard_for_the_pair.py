# Rejected: fault out-of-bounds
# With an odd length, the last pair is half a pair.
import math

from numba import cuda


@cuda.jit(device=True)
def darken(value, rounds):
    for _ in range(rounds):
        value = value * value
    return value


@cuda.jit(device=True)
def lighten(value, rounds):
    for _ in range(rounds):
        value = math.sqrt(value)
    return value


@cuda.jit
def stripes(x, out, rounds):
    even = 2 * cuda.grid(1)
    if even < x.size:
        out[even] = darken(x[even], rounds)
        out[even + 1] = lighten(x[even + 1], rounds)
