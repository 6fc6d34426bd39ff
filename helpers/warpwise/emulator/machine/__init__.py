"""The emulated GPU: its threads, its memory and its scheduler."""
