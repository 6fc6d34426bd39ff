"""Runs every kernel of kernels/ under compute-sanitizer, through the operators."""
