# Rejected: over budget not both
# No warp is split, but each still runs both loops for 32 elements: nothing is saved.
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
        dark, light = darken(x[i], rounds), lighten(x[i], rounds)
        out[i] = dark if i % 2 == 0 else light
