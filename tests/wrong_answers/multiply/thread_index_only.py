# Rejected: wrong values never written
# Every block works on the first block's elements.
from numba import cuda


@cuda.jit
def multiply(a, b, out):
    i = cuda.threadIdx.x
    out[i] = a[i] * b[i]
