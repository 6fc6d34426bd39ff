"""The convolution on wgmma and TMA, against float64 PyTorch. Most cases share one small kernel."""

from dataclasses import replace
from random import Random

import pytest
import torch
import torch.nn.functional as F
from tests.ops.convolutions import (
    BFLOAT,
    FLOAT,
    HALF,
    by_way,
    check,
    check_without_faults,
    convolved,
    in_float64,
    operands,
    tolerance_for,
    vectors,
)

from warpwise import jit
from warpwise.jit import MODELS
from warpwise.jit.rounding import round_up
from warpwise.measure.suites.conv import draw
from warpwise.measure.tolerance import assert_close
from warpwise.ops import conv_batch_norm, hopper, tuning
from warpwise.ops.conv import choice
from warpwise.ops.conv.hopper import tiling
from warpwise.ops.conv.hopper.tiling import HopperTiling, tilings
from warpwise.ops.conv.layer import Options, describe

SMALL = {"positions": 32, "images": 1, "consumers": 1, "row_bytes": 32, "unfolds": False}


@pytest.fixture(autouse=True)
def hopper_of_three_sms(request, monkeypatch):
    """So few that a small layer takes several waves. A real GPU lends only that many."""
    wants_gpu = request.node.get_closest_marker("gpu")
    if wants_gpu and not jit.has_gpu_for("sm_90a"):
        pytest.skip("needs a Hopper GPU")
    count = getattr(request, "param", 3)
    monkeypatch.setitem(MODELS, "sm_90", replace(MODELS["sm_90"], multiprocessors=count))
    if not wants_gpu:  # each shape of stage is another kernel to compile
        monkeypatch.setattr(tiling, "_MOST_STAGE_TAPS", 1)
    with jit.as_gpu("sm_90"), hopper.use(True):
        yield


def tiles_with(**fields):
    def has_them(way):
        tiles = way.tiles
        found = {**vars(way), **vars(tiles), **tiles.cut._asdict(), "patches": tiles.cut.patches}
        found["consumers"] = tiles.consumers
        found |= tiles.rings._asdict() | {"pixel_tiles": tiles.cut.pixel_tiles}
        return isinstance(tiles, HopperTiling) and all(found[n] == v for n, v in fields.items())

    return by_way(has_them)


def residual_for(x, weight, **options):
    return torch.randn(convolved(x.cpu().float(), weight.cpu().float(), **options).shape).to(x)


@pytest.mark.parametrize(
    ("shape", "size", "options", "fields"),
    [
        ((2, 16, 7, 9), 3, {"padding": 1}, {"patches": 1, "pitch": 10, "workers": 2}),
        ((1, 8, 3, 25), 3, {"padding": (1, 2)}, {"patches": 1, "strips": 2}),
        ((1, 8, 11, 12), (3, 4), {"stride": 2, "padding": 1}, {"patches": 4}),
        ((1, 8, 6, 7), 2, {"dilation": (2, 3), "padding": 1}, {"patches": 1}),
        ((1, 8, 11, 7), 2, {"dilation": 2, "stride": (3, 1)}, {"patches": 4}),
        ((1, 16, 5, 9), 1, {}, {"pitch": 32, "rows": 1}),
        ((2, 16, 9, 7), 1, {"stride": 2}, {}),
        ((1, 10, 4, 5), 2, {"groups": 2}, {}),
    ],
)
def test_geometries(device, shape, size, options, fields):
    groups = options.get("groups", 1)
    x, weight = operands(device, shape, 24 * groups, size, groups=groups)
    residual = residual_for(x, weight, **options)
    with tiles_with(**SMALL, **fields, two_passes=False):
        check(x, weight, *vectors(weight), residual=residual, **options)


@pytest.mark.parametrize("two_passes", [False, True])
def test_each_way_to_the_statistics_is_free_of_faults(device, two_passes):
    x, weight = operands(device, (4, 8, 5, 9), 8, (1, 2))
    x += torch.arange(5.0).to(x)[:, None]  # the tiles' means differ
    with tiles_with(**SMALL, two_passes=two_passes, workers=2):
        check_without_faults(x, weight, *vectors(weight), residual=residual_for(x, weight))


@pytest.mark.parametrize("weights_stay", [False, True])
def test_rings_go_round_without_faults(device, monkeypatch, weights_stay):
    """Each worker has more tiles than its rings have stages."""
    monkeypatch.setattr(tiling, "MOST_STAGES", 3)
    monkeypatch.setattr(tiling, "_MOST_CHANNELS_KEPT", 512 * weights_stay)
    x, weight = operands(device, (7, 8, 3, 9), 72, (1, 2))
    with tiles_with(**SMALL, workers=1, pitch=9, weights_stay=weights_stay):
        check_without_faults(x, weight, *vectors(weight), residual=residual_for(x, weight))


@pytest.mark.parametrize("hopper_of_three_sms", [40], indirect=True)
def test_a_large_team_merges_in_two_steps(device):
    x, weight = operands(device, (1, 8, 33, 32), 8, 1)
    x += torch.linspace(0, 4, 33).to(x)[:, None]
    with tiles_with(**SMALL, two_passes=False, strips=33):
        check(x, weight, residual=residual_for(x, weight))


@pytest.mark.parametrize("hopper_of_three_sms", [6], indirect=True)
@pytest.mark.parametrize("two_passes", [False, True])
def test_splits_of_k_add_up_without_faults(device, monkeypatch, two_passes):
    """The last split has fewer slices than the others, and its last slice is half empty."""
    monkeypatch.setattr(tiling, "_FEWEST_TO_SPLIT", 1)
    x, weight = operands(device, (1, 136, 5, 9), 8, (1, 2))
    with tiles_with(**SMALL | {"row_bytes": 64}, splits=3, pixel_tiles=2, two_passes=two_passes):
        check_without_faults(x, weight, *vectors(weight), residual=residual_for(x, weight))


@pytest.mark.parametrize(("out_channels", "copies"), [(72, (False, True)), (141, (False, False))])
def test_consumers_overlap_without_faults(device, monkeypatch, out_channels, copies):
    """Two of them, or three. A pixel's 48 bytes make a copy of the weight an option."""
    monkeypatch.setattr(choice, "_WORTH_A_COPY", 100)
    x, weight = operands(device, (2, 24, 5, 9), out_channels, (1, 2))
    fields = {"channels": round_up(out_channels, 8), "copies": copies, "two_passes": False}
    with tiles_with(positions=32, pixel_tiles=2, **fields):
        check_without_faults(x, weight, *vectors(weight), residual=residual_for(x, weight))


def test_batch_norm_on_a_view(device):
    x, weight = operands(device, (1, 8, 6, 14), 8, 1)
    x = x[..., 2:9]  # its rows do not follow each other
    bias, mean, gamma, beta = vectors(weight, 4)
    tensors = x, weight, bias, mean, torch.rand_like(mean) + 0.5, gamma, beta
    residual = residual_for(x, weight)
    with tiles_with(**SMALL):
        got = conv_batch_norm(*tensors, residual=residual, relu=False)
    exact = in_float64(*tensors)
    expected = F.batch_norm(convolved(*exact[:3]), *exact[3:]) + residual
    assert_close(got, expected, tolerance_for(x, weight))


def test_stages_of_several_taps_of_which_some_are_missing(device, monkeypatch):
    monkeypatch.setattr(tiling, "_MOST_STAGE_TAPS", 9)
    x, weight = operands(device, (1, 8, 9, 11), 8)
    with tiles_with(**SMALL, stage_taps=(2, 2)):
        check(x, weight, stride=2, padding=1)


def test_tf32_planes_of_several_images_in_a_tile(device):
    x, weight = operands(device, (3, 20, 4, 4), 70, 2, FLOAT, channels_last=False)
    x += torch.arange(3.0).to(x)[:, None, None, None]  # the second begins within a fragment
    with tiles_with(positions=32, images=2, consumers=2, row_bytes=64, two_passes=False):
        assert check_without_faults(x, weight, *vectors(weight), padding=(0, 1)).is_contiguous()


@pytest.mark.parametrize("hopper_of_three_sms", [8], indirect=True)
@pytest.mark.parametrize(
    ("consumers", "row_bytes", "width"), [(1, 64, 12), (2, 128, 12), (2, 64, 13)]
)
def test_a_1x1_filter_transposes_planes_without_faults(device, consumers, row_bytes, width):
    """The last block of pixels and the last slice of channels are both partly outside."""
    x, weight = operands(device, (3, 74, 7, width), 140, 1, FLOAT, channels_last=False, groups=2)
    fields = {"consumers": consumers, "row_bytes": row_bytes, "two_passes": False}
    with tiles_with(reads_planes=True, gathers=width == 13, positions=64, **fields):
        check_without_faults(x, weight, *vectors(weight), groups=2)


@pytest.mark.gpu
@pytest.mark.parametrize("hopper_of_three_sms", [100], indirect=True)
@pytest.mark.parametrize(
    ("dtype", "channels_last", "shape", "out_channels"),
    [
        (HALF, True, (9, 136, 56, 57), 200),
        (BFLOAT, True, (1, 3, 400, 333), 21),
        (FLOAT, True, (5, 40, 30, 47), 64),
        (HALF, False, (33, 256, 7, 7), 256),
    ],
)
def test_large_layers_repeat_exactly(dtype, channels_last, shape, out_channels):
    x, weight = operands("cuda", shape, out_channels, dtype=dtype, channels_last=channels_last)
    assert torch.equal(check(x, weight, padding=1), check(x, weight, padding=1))


def test_every_tiling_covers_its_plane_and_fits():
    gpu, random = MODELS["sm_90"], Random(0)
    for sizes in filter(None, (draw(random) for _ in range(12))):
        batch, inputs, outputs, height, width, taps, stride, dilation, groups = sizes.values()
        x = torch.zeros(1, dtype=HALF).expand(batch, inputs, height, width)
        weight = torch.zeros(1, dtype=HALF).expand(outputs, inputs // groups, taps, taps)
        options = Options(stride, taps // 2, dilation, groups, "zeros", True, 1e-5)
        layer = describe(x, weight, None, {}, None, options)
        found = [*tilings(layer, gpu, measures=True)]
        assert found
        for each in found:
            cut, (rows, columns) = each.cut, layer.out_size
            assert each.workers * each.worker_bytes <= gpu.shared_bytes_per_block
            assert cut.strips * cut.strip_width >= columns
            covered = cut.tiles_in_strip * cut.positions // cut.images
            assert covered >= (rows - 1) * cut.pitch + cut.strip_width
            starts = (n * cut.positions % cut.pitch for n in range(min(cut.tiles_in_strip, 256)))
            last = max(starts) + cut.positions + cut.y.halo * cut.pitch + cut.x.halo
            assert last <= cut.patch_pixels or (cut.images > 1 and last - cut.patch_pixels < 16)


@pytest.mark.gpu
@pytest.mark.parametrize("hopper_of_three_sms", [100], indirect=True)
def test_tuning_searches_the_ways(monkeypatch):
    monkeypatch.setattr(choice, "_MOST_TIMED", 3)
    with tuning() as searches:
        check(*operands("cuda", (2, 64, 30, 40), 64), padding=1)
    assert len(searches[0].times) == 3
