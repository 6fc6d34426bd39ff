# out[i] = a[i] + mix[i] * (b[i] - a[i]), for four float32 arrays of one length.
# It is launched for you with at least one thread per element, and often more.
from numba import cuda


@cuda.jit
def crossfade(a, b, mix, out):
    # TODO: index, guard, formula.
    pass
