# Rejected: wrong values CUDA half's value is nan
import torch

import warpwise as ww


@ww.activation("""
    const T wave = sin(alpha * x);
    return x + wave * wave / alpha;
""")
def snake(x, alpha):
    u = alpha * x
    return x + x * torch.sin(u) * torch.sinc(u / torch.pi)
