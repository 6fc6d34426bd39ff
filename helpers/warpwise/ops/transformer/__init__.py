"""The small, memory-bound operators of transformers and diffusion models: kernels/transformer/."""

from warpwise.ops.transformer.upsample import upsample_nearest

__all__ = ["upsample_nearest"]
