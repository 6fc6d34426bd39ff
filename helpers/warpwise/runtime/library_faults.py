"""Faults in NVIDIA's libraries that are real and harmless, and that no caller can change."""

from collections.abc import Container

from warpwise.emulator import Fault

# The kind of fault, the memory that it is in, and how the library's file's name ends.
# The start of that name differs from one version of CUDA to the next.
_KNOWN = [
    # A key past the tile is loaded, and discarded.
    ("uninitialized", "shared", "merge_sort.cuh"),
    # Thrust runs it in place, and a block reads the key before its tile. The block before writes
    # there only if no key has been dropped so far, and then it writes the same key.
    ("race", "global", "unique_by_key.cuh"),
]


def is_known(fault: Fault, own_files: Container[str]) -> bool:
    """A fault in one of the program's own files never is, whatever that file's name."""
    space, files = fault.array and fault.array.space, [each.file for each in fault.locations]
    if not files or any(file in own_files for file in files):
        return False
    return any(
        (fault.kind, space) == (kind, where) and all(file.endswith(ending) for file in files)
        for kind, where, ending in _KNOWN
    )
