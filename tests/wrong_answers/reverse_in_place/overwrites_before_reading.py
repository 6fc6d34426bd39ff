# Rejected: wrong values
# The second assignment reads the value that the first has just written.
from numba import cuda


@cuda.jit
def reverse_in_place(x):
    i = cuda.grid(1)
    if i < x.size // 2:
        partner = x.size - 1 - i
        x[i] = x[partner]
        x[partner] = x[i]
