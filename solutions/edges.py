# out[i] = |x[i + 1] - x[i]|, and 0 for the last element. There may be more threads than elements.
from numba import cuda


@cuda.jit
def edges(x, out):
    i = cuda.grid(1)
    # A guard must cover the furthest element that the thread touches, which here is i + 1.
    if i + 1 < x.size:
        out[i] = abs(x[i + 1] - x[i])
    # A plain `else` would also let in the spare threads past the end.
    elif i < x.size:
        out[i] = 0
