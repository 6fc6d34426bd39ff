# Reverse the float32 array x in place: there is no output array.
# It is launched for you with at least one thread per element, and often more.
from numba import cuda


@cuda.jit
def reverse_in_place(x):
    i = cuda.grid(1)
    # TODO: this reads an element that another thread may already have overwritten.
    if i < x.size:
        x[i] = x[x.size - 1 - i]
