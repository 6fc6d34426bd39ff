"""`ww.fuse` against eager PyTorch, over every operation and mix of operands."""
