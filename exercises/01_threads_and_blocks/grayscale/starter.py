# gray[row, col] = the sum over c of image[row, col, c] * weights[c]
# image is [height, width, 3], weights is [3] and gray is [height, width]; all are float32.
# The checker calls your launch(), with images of any size.
from numba import cuda


@cuda.jit
def grayscale(image, weights, gray):
    # TODO: find this thread's pixel, guard it, and write it.
    pass


def launch(image, weights, gray):
    # TODO: choose a block, and a grid that covers gray.shape, which is (height, width).
    block = (1, 1)
    grid = (1, 1)
    grayscale[grid, block](image, weights, gray)
