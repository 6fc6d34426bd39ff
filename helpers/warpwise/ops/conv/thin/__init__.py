"""Layers with so few channels that a block keeps all its weights (kernels/conv/thin)."""
