from numba import cuda


@cuda.jit
def twice(x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] + x[i]


def launch(x, y):
    twice[(len(x) + 31) // 32, 32](x, y)
