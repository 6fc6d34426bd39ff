"""Judges an answer: runs its cases in a worker process, and names the mistake in a verdict."""
