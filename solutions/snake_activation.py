# With u = alpha * x, sin(u)² / alpha equals x * sin(u) * (sin(u) / u), and sin(u) / u tends to 1.
import torch

import warpwise as ww


# The kernel needs only values, so it can choose: the NaN that is not chosen does no harm.
@ww.activation("""
    const T wave = sin(alpha * x);
    return alpha == 0 ? x : x + wave * wave / alpha;
""")
def snake(x, alpha):
    # Autograd differentiates this half, and a choice would hide alpha from it just where alpha is
    # 0. The true slope there is x², and without it an alpha that starts at 0 would never move.
    u = alpha * x
    return x + x * torch.sin(u) * torch.sinc(u / torch.pi)
