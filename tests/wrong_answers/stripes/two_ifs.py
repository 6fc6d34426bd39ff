# Rejected: over budget diverge
# Two tests in place of if and else split the warp just the same.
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
    i = cuda.grid(1)
    if i < x.size:
        if i % 2 == 0:
            out[i] = darken(x[i], rounds)
        if i % 2 == 1:
            out[i] = lighten(x[i], rounds)
