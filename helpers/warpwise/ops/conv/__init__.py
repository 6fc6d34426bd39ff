"""A convolution fused with the norm, the residual and the ReLU that follow it."""

from warpwise.ops.conv.operators import conv_batch_norm, conv_instance_norm, narrow_conv

__all__ = ["conv_batch_norm", "conv_instance_norm", "narrow_conv"]
