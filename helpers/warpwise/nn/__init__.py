"""Drop-in modules for real models: the course's kernels where they apply, and PyTorch's if not."""

from warpwise.nn.conv import FusedConvInstanceNormReLU, ResidualBlock
from warpwise.nn.fallback import FallbackWarning, emulated
from warpwise.nn.norm import FusedInstanceNorm2d

__all__ = [
    "FallbackWarning",
    "FusedConvInstanceNormReLU",
    "FusedInstanceNorm2d",
    "ResidualBlock",
    "emulated",
]
