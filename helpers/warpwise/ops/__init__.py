"""PyTorch functions that always run the course's kernels: on the GPU, or emulated for CPU tensors."""
