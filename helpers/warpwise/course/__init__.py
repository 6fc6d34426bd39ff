"""Exercises: their specs, the checker and its worker, saved answers, and the notebook's magic."""
