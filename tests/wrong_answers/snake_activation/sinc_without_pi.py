# Rejected: wrong values PyTorch half's value
import torch

import warpwise as ww


@ww.activation("""
    const T wave = sin(alpha * x);
    return alpha == 0 ? x : x + wave * wave / alpha;
""")
def snake(x, alpha):
    u = alpha * x
    return x + x * torch.sin(u) * torch.sinc(u)
