# Rejected: fault 65535
# A grid may have only 65,535 blocks along z.
from numba import cuda


@cuda.jit
def thumbnails(images, small):
    col, row, n = cuda.grid(3)
    if row < small.shape[1] and col < small.shape[2]:
        top = max(images[n, 2 * row, 2 * col], images[n, 2 * row, 2 * col + 1])
        bottom = max(images[n, 2 * row + 1, 2 * col], images[n, 2 * row + 1, 2 * col + 1])
        small[n, row, col] = max(top, bottom)


def launch(images, small):
    batch, height, width = small.shape
    thumbnails[((width + 7) // 8, (height + 3) // 4, batch), (8, 4)](images, small)
