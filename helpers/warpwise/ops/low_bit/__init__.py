"""1-bit and ternary weights, and the linear layers that multiply by them without unpacking."""

from warpwise.ops.low_bit.operators import low_bit_linear, low_bit_swiglu
from warpwise.ops.low_bit.weight import LowBitWeight

__all__ = ["LowBitWeight", "low_bit_linear", "low_bit_swiglu"]
