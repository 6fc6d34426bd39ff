"""PyTorch functions that always run the course's kernels, on the GPU or emulated."""

from warpwise.ops.attention import window_attention
from warpwise.ops.conv import conv_batch_norm, conv_instance_norm
from warpwise.ops.matmul import matmul
from warpwise.ops.norm import instance_norm

__all__ = ["conv_batch_norm", "conv_instance_norm", "instance_norm", "matmul", "window_attention"]
