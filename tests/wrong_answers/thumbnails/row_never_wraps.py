# Rejected: fault out-of-bounds
# The row must start again from 0 in each image.
from numba import cuda


@cuda.jit
def thumbnails(images, small):
    i = cuda.grid(1)
    if i < small.size:
        _, height, width = small.shape
        col = i % width
        row = i // width
        n = i // (width * height)
        top = max(images[n, 2 * row, 2 * col], images[n, 2 * row, 2 * col + 1])
        bottom = max(images[n, 2 * row + 1, 2 * col], images[n, 2 * row + 1, 2 * col + 1])
        small[n, row, col] = max(top, bottom)


def launch(images, small):
    thumbnails[(small.numel() + 255) // 256, 256](images, small)
