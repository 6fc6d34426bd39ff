# Rejected: over budget written by 4 threads
# A step of one block makes the blocks repeat each other's work.
import math

from numba import cuda


@cuda.jit
def lift_shadows(x, out):
    for i in range(cuda.grid(1), x.size, cuda.blockDim.x):
        out[i] = math.sqrt(x[i])
