# Rejected: wrong values never written
# The last, partial turn is left out.
import math

from numba import cuda


@cuda.jit
def lift_shadows(x, out):
    for turn in range(x.size // cuda.gridsize(1)):
        i = turn * cuda.gridsize(1) + cuda.grid(1)
        out[i] = math.sqrt(x[i])
