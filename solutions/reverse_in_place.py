# Reverses x in place. Each thread of the first half swaps one pair, and the rest do nothing.
from numba import cuda


@cuda.jit
def reverse_in_place(x):
    i = cuda.grid(1)
    # One thread owns both ends of a pair, so no element is touched by two threads and their order
    # cannot matter. The middle of an odd length stays where it is.
    if i < x.size // 2:
        partner = x.size - 1 - i
        x[i], x[partner] = x[partner], x[i]
