"""`ww.nn.accelerate` against plain PyTorch, on generated models and later changes to them."""
