# out[i] = a[i] * b[i], for three float32 arrays of one length.
# It is launched for you, in several blocks, with exactly one thread per element.
from numba import cuda


@cuda.jit
def multiply(a, b, out):
    # TODO: work out which element is this thread's, then write that one element of out.
    pass
