# Rejected: over budget evenly
# The other warps stand idle.
import math

from numba import cuda


@cuda.jit
def lift_shadows(x, out):
    if cuda.grid(1) >= 32:
        return
    for i in range(cuda.grid(1), x.size, 32):
        out[i] = math.sqrt(x[i])
