# out[i] = a[i] * b[i], with exactly one thread per element.
from numba import cuda


@cuda.jit
def multiply(a, b, out):
    # Skip the threads of all earlier blocks, then count along this one. cuda.grid(1) is the same.
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    out[i] = a[i] * b[i]
