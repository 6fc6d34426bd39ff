# Rejected: does not compile return
# A kernel cannot return a value.
from numba import cuda


@cuda.jit
def multiply(a, b, out):
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    return a[i] * b[i]
