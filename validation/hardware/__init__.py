"""Holds the emulator against a real GPU, Nsight Compute and compute-sanitizer."""
