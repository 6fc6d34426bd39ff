# Rejected: wrong values never written
# gridDim counts blocks; blockDim counts a block's threads.
from numba import cuda


@cuda.jit
def multiply(a, b, out):
    i = cuda.blockIdx.x * cuda.gridDim.x + cuda.threadIdx.x
    out[i] = a[i] * b[i]
