# out[i] = sqrt(x[i]), for float32 arrays of one length.
# It is launched for you, with a number of threads that has nothing to do with that length.
# Budgets, for 4,096 elements and 256 threads: no element is written twice, and no thread runs
# more than 2,000 instructions.
import math

from numba import cuda


@cuda.jit
def lift_shadows(x, out):
    # TODO: cover every element, however few threads there are.
    i = cuda.grid(1)
    if i < x.size:
        out[i] = math.sqrt(x[i])
