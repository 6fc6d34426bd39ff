# Rejected: over budget sectors
# Neighbouring threads are a whole run apart.
import math

from numba import cuda


@cuda.jit
def lift_shadows(x, out):
    run = (x.size + cuda.gridsize(1) - 1) // cuda.gridsize(1)
    start = cuda.grid(1) * run
    for i in range(start, min(start + run, x.size)):
        out[i] = math.sqrt(x[i])
