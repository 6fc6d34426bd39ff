"""Checks of the checker: the emulator against a GPU, and the exercises against mutants."""
