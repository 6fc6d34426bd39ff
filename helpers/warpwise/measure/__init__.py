"""Tolerances, the hardware's ceilings, and the benchmark."""
