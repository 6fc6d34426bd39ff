# snake(x, alpha) = x + sin(alpha * x)² / alpha, and its limit where alpha is 0.
# Both halves must be right for any alpha: the CUDA's values, and PyTorch's values and gradients.
import torch

import warpwise as ww


@ww.activation("""
    return x;  // TODO
""")
def snake(x, alpha):
    return x  # TODO
