"""The magics, and the short calls that lessons make."""
