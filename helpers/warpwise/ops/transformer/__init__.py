"""The small, memory-bound operators of transformers and diffusion models: kernels/transformer/."""
