# out[i] = sqrt(x[i]) for any number of threads: a grid-stride loop.
import math

from numba import cuda


@cuda.jit
def lift_shadows(x, out):
    # The whole grid moves along the array together, so on every turn a warp's threads are on
    # neighbouring elements. The loop's end is also the guard.
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        out[i] = math.sqrt(x[i])
