"""PyTorch functions that always run the course's kernels, on the GPU or emulated."""

from warpwise.ops import hopper
from warpwise.ops.argmax import argmax
from warpwise.ops.conv import conv_batch_norm, conv_instance_norm
from warpwise.ops.copy_rows import copy_rows, heads_to_tokens, tokens_to_heads
from warpwise.ops.group_norm import group_norm
from warpwise.ops.im2col import im2col
from warpwise.ops.instance_norm import instance_norm
from warpwise.ops.layer_norm import layer_norm, rms_norm
from warpwise.ops.low_bit import LowBitWeight, low_bit_linear, low_bit_swiglu
from warpwise.ops.matmul import matmul
from warpwise.ops.rope import rope
from warpwise.ops.swiglu import gated_residual, modulate, swiglu
from warpwise.ops.upsample_nearest import upsample_nearest
from warpwise.ops.window_attention import window_attention

__all__ = [
    "LowBitWeight",
    "argmax",
    "conv_batch_norm",
    "conv_instance_norm",
    "copy_rows",
    "gated_residual",
    "group_norm",
    "heads_to_tokens",
    "hopper",
    "im2col",
    "instance_norm",
    "layer_norm",
    "low_bit_linear",
    "low_bit_swiglu",
    "matmul",
    "modulate",
    "rms_norm",
    "rope",
    "swiglu",
    "tokens_to_heads",
    "upsample_nearest",
    "window_attention",
]
