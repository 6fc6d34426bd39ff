# Rejected: fault race
# Two threads swap each pair.
from numba import cuda


@cuda.jit
def reverse_in_place(x):
    i = cuda.grid(1)
    if i < x.size:
        partner = x.size - 1 - i
        x[i], x[partner] = x[partner], x[i]
