# Rejected: fault out-of-bounds
# Threads to the right of the image run on into the next row.
from numba import cuda


@cuda.jit
def grayscale(image, weights, gray):
    col, row = cuda.grid(2)
    if row < gray.shape[0]:
        red = image[row, col, 0] * weights[0]
        green = image[row, col, 1] * weights[1]
        blue = image[row, col, 2] * weights[2]
        gray[row, col] = red + green + blue


def launch(image, weights, gray):
    height, width = gray.shape
    block = (32, 8)
    grid = ((width + 31) // 32, (height + 7) // 8)
    grayscale[grid, block](image, weights, gray)
