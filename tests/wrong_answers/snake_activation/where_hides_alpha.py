# Rejected: wrong values gradient of alpha
import torch

import warpwise as ww


@ww.activation("""
    const T wave = sin(alpha * x);
    return alpha == 0 ? x : x + wave * wave / alpha;
""")
def snake(x, alpha):
    u = alpha * x
    return x + torch.sin(u) ** 2 / torch.where(alpha == 0, 1.0, alpha)
