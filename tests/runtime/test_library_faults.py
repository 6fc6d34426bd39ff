from types import SimpleNamespace

import pytest

from warpwise.runtime.library_faults import is_known


def fault(kind, space, file):
    array, location = SimpleNamespace(space=space), SimpleNamespace(file=file)
    return SimpleNamespace(kind=kind, array=array, locations=[location])


@pytest.mark.parametrize(
    ("kind", "space", "file"),
    [
        ("uninitialized", "shared", "merge_sort.cuh"),  # CUDA 13.0
        ("uninitialized", "shared", "kernel_merge_sort.cuh"),  # CUDA 13.2
        ("race", "global", "unique_by_key.cuh"),
        ("race", "global", "kernel_unique_by_key.cuh"),
    ],
)
def test_only_the_librarys_own_fault_is_excused(kind, space, file):
    assert is_known(fault(kind, space, file), own_files={"main.cu"})
    assert not is_known(fault(kind, space, file), own_files={"main.cu", file})
    assert not is_known(fault("out-of-bounds", space, file), own_files={"main.cu"})
