"""Whatever the size, instance norm chooses a path that covers it and that the GPU can launch."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from warpwise.jit import MODELS
from warpwise.ops.instance_norm.choice import choose_path
from warpwise.ops.instance_norm.paths import (
    ByBlock,
    ByCluster,
    ByLanes,
    BySlab,
    ByTile,
    Cooperative,
    Problem,
    Split,
)

GPUS = pytest.mark.parametrize("gpu", MODELS.values(), ids=lambda gpu: gpu.name)


@st.composite
def problems(draw):
    def spread(bits):  # as many small numbers as large ones
        return draw(st.integers(1, 2 ** draw(st.integers(0, bits))))

    dtype = draw(st.sampled_from([torch.float32, torch.float16]))
    alignment = draw(st.sampled_from([16, 16, 8, dtype.itemsize]))
    return Problem(spread(7), spread(10), spread(23), dtype, dtype, draw(st.booleans()), alignment)


@GPUS
@settings(derandomize=True, max_examples=300, deadline=None)
@given(problem=problems())
def test_the_path_covers_the_plane_and_fits_the_gpu(gpu, problem):
    path = choose_path(problem, gpu)
    assert isinstance(path, BySlab | ByTile) == problem.channels_last
    match path:
        case ByLanes(lanes, vectors):
            assert lanes in (2, 4, 8, 16, 32)
            assert lanes >= 2 * problem.width  # one thread for each loose value
            assert lanes * vectors * problem.width >= problem.size
        case ByBlock(threads, vectors):
            assert threads * vectors * problem.width >= problem.size
        case ByCluster(blocks, threads, vectors):
            assert gpu.arch in ("sm_90", "sm_120")
            assert blocks in (2, 4, 8)
            assert blocks * threads * vectors * problem.width >= problem.size
        case Cooperative(threads, vectors, planes_at_once):
            parts = -(-problem.size // (threads * vectors * problem.width))
            room = gpu.resident_blocks(threads, 64, 1024) * gpu.multiprocessors
            assert 1 <= planes_at_once <= problem.planes
            assert planes_at_once * parts <= room  # or blocks would wait for one that cannot start
        case BySlab() | ByTile():
            assert path.slab <= 32
            assert path.slab % problem.width == problem.channels % problem.width == 0
    if isinstance(path, ByBlock | ByCluster | Cooperative | Split):
        assert path.threads % 32 == 0
        assert gpu.resident_blocks(path.threads, registers=64, shared_bytes=1024) >= 1


@pytest.mark.parametrize(
    ("arch", "path"),
    [("sm_75", Cooperative), ("sm_89", Cooperative), ("sm_90", ByCluster), ("sm_120", ByCluster)],
)
def test_a_plane_too_large_for_a_block_uses_clusters_where_there_are_any(arch, path):
    assert isinstance(choose_path(Problem(16, 64, 250 * 250), MODELS[arch]), path)


@GPUS
def test_a_plane_larger_than_all_registers_is_split(gpu):
    assert isinstance(choose_path(Problem(1, 1, 4000 * 4000), gpu), Split)


@GPUS
def test_a_few_large_planes_still_fill_the_gpu(gpu):
    size = 1000 * 1000
    path = choose_path(Problem(1, 3, size), gpu)
    assert 3 * size / (path.threads * path.vectors * 4) >= gpu.multiprocessors
    path = choose_path(Problem(1, 3, size, channels_last=True), gpu)
    assert size / path.pixels >= gpu.multiprocessors
