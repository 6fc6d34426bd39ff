"""What lessons work on: recordings, programs, a photograph, and a model of Hopper's ring."""

from pathlib import Path

RECORDINGS = Path(__file__).with_name("recordings")
PROGRAMS = Path(__file__).with_name("programs")
