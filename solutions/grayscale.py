# gray[row, col] = the weighted sum of a pixel's three colours, with one thread per pixel.
from numba import cuda


@cuda.jit
def grayscale(image, weights, gray):
    col, row = cuda.grid(2)
    # The grid overhangs the image on the right and at the bottom, so both need a guard.
    if row < gray.shape[0] and col < gray.shape[1]:
        red = image[row, col, 0] * weights[0]
        green = image[row, col, 1] * weights[1]
        blue = image[row, col, 2] * weights[2]
        gray[row, col] = red + green + blue


def launch(image, weights, gray):
    height, width = gray.shape
    # A launch lists x first, a tensor's shape lists rows first: x goes with the width.
    block = (32, 8)
    grid = ((width + 31) // 32, (height + 7) // 8)
    grayscale[grid, block](image, weights, gray)
