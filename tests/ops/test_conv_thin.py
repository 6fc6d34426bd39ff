"""Layers whose weights a block can keep in shared memory, against float64 PyTorch."""

from dataclasses import replace
from random import Random

import pytest
import torch
from tests.ops.convolutions import (
    BFLOAT,
    FLOAT,
    HALF,
    by_way,
    check,
    check_without_faults,
    operands,
    reference,
    tolerance_for,
    vectors,
)

from warpwise import jit
from warpwise.jit import MODELS
from warpwise.measure.suites.conv import draw
from warpwise.measure.tolerance import assert_close
from warpwise.ops import conv_instance_norm
from warpwise.ops.conv.layer import Options, describe
from warpwise.ops.conv.thin import tiling
from warpwise.ops.conv.thin.launch import Thin

REFLECT = {"padding": 2, "padding_mode": "reflect"}


@pytest.fixture
def one_sm(monkeypatch):
    """So that a block of a small layer has several tiles. A real GPU lends only that many."""
    for arch in "sm_75", "sm_80":
        monkeypatch.setitem(MODELS, arch, replace(MODELS[arch], multiprocessors=1))


def thin(recomputes):
    def is_wanted(way):
        small = isinstance(way, Thin) and (way.tiles.warps, way.tiles.warp_pixels) == (4, 16)
        return small and way.tiles.recomputes == recomputes

    return by_way(is_wanted)


@pytest.mark.parametrize(
    ("arch", "dtype", "shape", "out_channels", "size", "options", "recomputes"),
    [
        ("sm_75", HALF, (2, 3, 13, 19), 24, (5, 3), REFLECT, True),
        ("sm_80", BFLOAT, (1, 7, 21, 37), 3, 2, {"stride": (1, 2), "dilation": (2, 1)}, False),
        ("sm_80", HALF, (2, 24, 9, 15), 72, 1, {"relu": False}, True),
        ("sm_80", FLOAT, (2, 5, 10, 22), 9, 3, {"padding": 1}, True),
    ],
)
def test_without_faults(
    device, one_sm, arch, dtype, shape, out_channels, size, options, recomputes
):
    x, weight = operands(device, shape, out_channels, size, dtype, channels_last=dtype != FLOAT)
    x += torch.linspace(0, 4, shape[2]).to(x)[:, None]  # the tiles' means differ
    with jit.as_gpu(arch), thin(recomputes):
        check_without_faults(x, weight, *vectors(weight), **options)


@pytest.mark.parametrize(("most_merged", "launches"), [(16, 2), (0, 3)])
def test_views_and_who_merges(device, launched, monkeypatch, most_merged, launches):
    monkeypatch.setattr(tiling, "_MOST_MERGED", most_merged)
    x, weight = operands(device, (2, 9, 12, 40), 8, 1)
    with thin(recomputes=True):
        check(x[:, 1:, 1:, 2:], weight[:, 1:], stride=2)
    assert len(launched) == launches


def test_a_residual_waits_for_a_stored_convolution(device):
    x, weight = operands(device, (1, 8, 6, 20), 8, 1)
    with by_way(lambda way: isinstance(way, Thin)):
        check(x, weight, residual=x)


def test_a_nan_stays_in_its_own_image(device):
    x, weight = operands(device, (2, 3, 5, 7), 8)
    x[1, 0, 0, 0] = torch.nan
    with thin(recomputes=True):
        y = conv_instance_norm(x, weight, padding=1)
    assert y[0].isfinite().all() and y[1].isnan().all()


@pytest.mark.parametrize("gpu", MODELS.values(), ids=list(MODELS))
def test_every_tiling_fits(gpu):
    random = Random(0)
    for sizes in filter(None, (draw(random) for _ in range(60))):
        batch, inputs, outputs, height, width, taps, stride, dilation, _ = sizes.values()
        x = torch.zeros(1, dtype=HALF).expand(batch, inputs, height, width)
        weight = torch.zeros(1, dtype=HALF).expand(outputs, inputs, taps, taps)
        options = Options(stride, taps // 2, dilation, 1, "zeros", True, 1e-5)
        layer = describe(x, weight, None, {}, None, options)
        for each in tiling.tilings(layer, gpu, reads_vectors=False, may_recompute=False):
            assert each.all_shared_bytes(layer) <= gpu.shared_bytes_per_block
            assert each.channels <= each.threads


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(70_000, 8, 4, 4), (130, 8, 1024, 2048)])
def test_many_images_and_more_than_two_billion_elements(shape):
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    x = torch.empty(shape, device="cuda", dtype=HALF, memory_format=torch.channels_last).normal_()
    weight = torch.randn(8, 8, 1, 1).to(x)
    with thin(recomputes=True):
        last = conv_instance_norm(x, weight)[-1:]
    assert_close(last, reference(x[-1:], weight), tolerance_for(x, weight))


@pytest.mark.gpu
@pytest.mark.parametrize("recomputes", [False, True])
@pytest.mark.parametrize(
    ("dtype", "shape", "out_channels"),
    [(HALF, (1, 3, 1080, 1451), 32), (FLOAT, (9, 16, 99, 101), 7)],
)
def test_large_layers_repeat_exactly(dtype, shape, out_channels, recomputes):
    if dtype == FLOAT and not jit.has_gpu_for("sm_80"):
        pytest.skip("needs TF32")
    x, weight = operands("cuda", shape, out_channels, dtype=dtype, channels_last=dtype == HALF)
    with by_way(lambda way: isinstance(way, Thin) and way.tiles.recomputes == recomputes):
        assert torch.equal(check(x, weight, padding=1), check(x, weight, padding=1))
