# out[row, col] = the sum of x[row : row + 5, col]; x is [height + 4, width], out [height, width].
# The values are right already. Budgets, for a 64 x 128 output: 1,700 sectors read, 1,300 written,
# and no thread may run more than 1,000 instructions.
from numba import cuda, float32


@cuda.jit
def blur(x, out):
    # TODO: every value of x is read by five threads. Let one thread use it several times instead.
    col, row = cuda.grid(2)
    if row < out.shape[0] and col < out.shape[1]:
        total = float32(0)
        for below in range(5):
            total += x[row + below, col]
        out[row, col] = total


def launch(x, out):
    height, width = out.shape
    blur[((width + 31) // 32, (height + 7) // 8), (32, 8)](x, out)
