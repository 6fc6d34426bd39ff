"""Whatever the size, instance norm chooses a path that covers it and that the GPU can launch."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from warpwise.jit import MODELS
from warpwise.ops.instance_norm.choice import candidates, choose_path
from warpwise.ops.instance_norm.paths import (
    ByBlock,
    ByCluster,
    ByLanes,
    BySlab,
    ByTile,
    Problem,
    ResidentSlab,
    Split,
    Staged,
    Together,
)
from warpwise.ops.instance_norm.tiles import fold_of

GPUS = pytest.mark.parametrize("gpu", MODELS.values(), ids=lambda gpu: gpu.name)


@st.composite
def problems(draw):
    def spread(bits):  # as many small numbers as large ones
        return draw(st.integers(1, 2 ** draw(st.integers(0, bits))))

    dtype = draw(st.sampled_from([torch.float32, torch.float16]))
    alignment = draw(st.sampled_from([16, 16, 8, dtype.itemsize]))
    return Problem(spread(7), spread(10), spread(23), dtype, dtype, draw(st.booleans()), alignment)


@GPUS
@settings(derandomize=True, max_examples=150, deadline=None)
@given(problem=problems())
def test_the_path_covers_the_plane_and_fits_the_gpu(gpu, problem):
    for path in (choose_path(problem, gpu), *candidates(problem, gpu)[::5]):
        assert isinstance(path, ResidentSlab | BySlab | ByTile) == problem.channels_last
        check_path(gpu, problem, path)


def check_path(gpu, problem, path):
    match path:
        case ByLanes(lanes, vectors, width):
            assert lanes in (2, 4, 8, 16, 32)
            assert lanes >= 2 * width  # one thread for each loose value
            assert lanes * vectors * width >= problem.size
        case ByBlock(threads, vectors):
            assert threads * vectors * problem.width >= problem.size
        case ByCluster(blocks, threads, vectors):
            assert gpu.arch in ("sm_90", "sm_120")
            assert blocks in (2, 4, 8)
            assert blocks * threads * vectors * problem.width >= problem.size
        case Staged(blocks, threads):
            assert problem.alignment == 16
            room = gpu.resident_blocks(threads, 64, path.shared_bytes(problem) + 768)
            if isinstance(path, Together):  # or blocks would wait for one that cannot start
                assert 1 <= path.planes_at_once * blocks <= room * gpu.multiprocessors
            else:
                assert room >= 1 and (blocks == 1 or gpu.capability >= 90)
        case ResidentSlab(width, columns, warps, blocks):
            assert 32 % columns == 0 and warps <= 32 and (blocks == 1 or gpu.capability >= 90)
            assert problem.planes * problem.size < 2**31  # its offsets are ints
            assert problem.channels % width == problem.width % width == 0
        case BySlab() | ByTile():
            fold = fold_of(problem, path.width) if path.copies == 1 else 1
            assert problem.channels * fold * path.copies % path.width == 0
            assert path.slab <= problem.channels and problem.size >= 2 * path.copies - 1
            assert isinstance(path, ByTile) or path.copies == 1
            assert path.slab <= path.threads and path.width <= problem.width
            assert path.slab * fold % path.width == 0
            assert problem.size % fold == 0 or problem.size >= 2 * fold  # a whole row at least
            assert path.slab * fold // path.width <= path.threads
            assert fold == 1 or path.slab == problem.channels
            assert isinstance(path, ByTile) or path.parts == 1 or gpu.capability >= 90
    if not isinstance(path, ByLanes | ResidentSlab):
        assert path.threads % 32 == 0
        assert gpu.resident_blocks(path.threads, registers=64, shared_bytes=1024) >= 1


@pytest.mark.parametrize(
    ("arch", "path"),
    [("sm_75", Together), ("sm_89", Together), ("sm_90", Staged), ("sm_120", ByCluster)],
)
def test_a_plane_too_large_for_a_block_uses_clusters_where_there_are_any(arch, path):
    assert type(choose_path(Problem(16, 64, 250 * 250), MODELS[arch])) is path


@GPUS
def test_a_plane_larger_than_all_registers_is_split(gpu):
    assert isinstance(choose_path(Problem(1, 1, 4000 * 4000), gpu), Split)


@GPUS
def test_a_few_large_planes_still_fill_the_gpu(gpu):
    size = 1000 * 1000
    path = choose_path(Problem(1, 3, size), gpu)
    if isinstance(path, Together):
        assert path.planes_at_once * path.blocks >= gpu.multiprocessors
    else:
        assert 3 * size / (path.threads * path.vectors * 4) >= gpu.multiprocessors
    path = choose_path(Problem(1, 3, size, channels_last=True), gpu)
    assert path.parts >= gpu.multiprocessors
