"""The fused convolutions against float64 PyTorch, and the GEMM that every GPU can run."""

import contextlib
import itertools

import pytest
import torch
import torch.nn.functional as F
from tests.ops.convolutions import (
    BFLOAT,
    FLOAT,
    HALF,
    check,
    convolved,
    in_float64,
    operands,
    reference,
    tf32,
    tolerance_for,
    vectors,
)

from warpwise import jit
from warpwise.jit import MODELS
from warpwise.measure.tolerance import assert_close
from warpwise.ops import hopper
from warpwise.ops.conv import choice, conv_batch_norm, conv_instance_norm, portable, tiling
from warpwise.ops.conv.epilogue import Epilogue
from warpwise.ops.conv.hopper.tiling import HopperTiling
from warpwise.ops.conv.layer import Options, describe
from warpwise.ops.conv.thin import launch as thin


@pytest.fixture(autouse=True)
def no_layer_is_thin(monkeypatch, fresh_plans):
    """Or most of these small ones would never reach a GEMM. test_conv_thin.py has that path."""
    monkeypatch.setattr(thin, "times", lambda *arguments: {})


@pytest.fixture
def two_passes(monkeypatch, fresh_plans):
    """Takes the path for large problems on small ones."""
    monkeypatch.setattr(portable, "one_pass_kernel", lambda conv: None)


def main_loop_counts(report):
    return sum(
        counts
        for line, counts in report.line_counts.items()
        if line.file not in ("statistics.cuh", "output.cuh")
    )


PATHS = [
    pytest.param("sm_75", HALF, True, id="T4 half"),
    pytest.param("sm_75", BFLOAT, False, id="T4 bfloat16"),
    pytest.param("sm_75", FLOAT, False, id="T4 float"),
    pytest.param("sm_80", HALF, True, id="A100 half"),
    pytest.param("sm_80", BFLOAT, True, id="A100 bfloat16"),
    pytest.param("sm_80", FLOAT, False, id="A100 TF32"),
]


@pytest.mark.parametrize(("arch", "dtype", "channels_last"), PATHS)
def test_each_kind_of_arithmetic(device, arch, dtype, channels_last):
    x, weight = operands(device, (2, 24, 7, 9), 40, dtype=dtype, channels_last=channels_last)
    residual = torch.randn(2, 40, 7, 9).to(x)
    with jit.as_gpu(arch):
        y = check(x, weight, *vectors(weight), padding=1, residual=residual)
    assert y.is_contiguous(memory_format=torch.channels_last) == channels_last
    assert y.is_contiguous() != channels_last


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((1, 8, 5, 7), 1, {}),
        ((2, 8, 9, 7), 1, {"stride": (2, 3)}),
        ((2, 5, 9, 7), 1, {"stride": 2}),
        ((1, 16, 9, 8), 4, {"stride": 2, "padding": 1}),
        ((1, 8, 9, 7), 5, {"padding": 2, "relu": False}),
        ((1, 3, 12, 11), 7, {"stride": 2, "padding": 3}),
        ((1, 3, 10, 11), 9, {"padding": 4}),
        ((1, 72, 6, 5), 3, {"padding": 1, "eps": 0.5}),
        ((2, 5, 11, 13), (1, 3), {"stride": (3, 2), "padding": (0, 4)}),
        ((1, 8, 11, 12), 3, {"dilation": (2, 3), "padding": [2, 1]}),
        ((1, 8, 6, 7), (3, 5), {"padding": "same", "dilation": 2}),
        ((1, 8, 6, 7), 3, {"padding": "valid"}),
        ((2, 24, 6, 7), 3, {"groups": 3, "padding": 1}),
        ((2, 6, 6, 7), 3, {"groups": 3, "padding": 1}),
        ((1, 8, 1, 2), 3, {"padding": 1}),
        ((1, 3, 5, 6), 9, {"padding": 4, "padding_mode": "reflect"}),
        ((2, 8, 7, 6), 3, {"padding": (1, 2), "stride": 2, "padding_mode": "reflect"}),
    ],
)
def test_geometries(device, shape, size, options):
    x, weight = operands(device, shape, 24, size, groups=options.get("groups", 1))
    check(x, weight, *vectors(weight), **options)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_same_padding_of_an_even_filter_is_lopsided(device):
    check(*operands(device, (1, 8, 6, 7), 8, 4), padding="same")


@pytest.mark.parametrize(("out_channels", "groups"), [(3, 1), (35, 1), (5, 5)])
def test_odd_channel_counts(device, out_channels, groups):
    x, weight = operands(device, (2, 5, 6, 7), out_channels, groups=groups)
    check(x, weight, *vectors(weight), padding=1, groups=groups)


def test_planes_stored_in_runs_with_float_gamma_and_beta(device):
    x, weight = operands(device, (2, 8, 6, 10), 5, channels_last=False)
    gamma, beta = torch.randn(2, 5, device=device)
    check(x, weight, None, gamma, beta, padding=1, residual=torch.randn(2, 5, 6, 10).to(x))


def pointwise(kernels):
    return [
        each.source.defines["POINTWISE"] for each in kernels if "POINTWISE" in each.source.defines
    ]


@pytest.mark.parametrize(
    ("shape", "groups"), [((2, 72, 6, 10), 1), ((2, 12, 5, 7), 3), ((1, 168, 5, 7), 1)]
)
def test_a_1x1_filter_reads_float_planes_as_they_lie(device, launched, shape, groups):
    x, weight = operands(device, shape, 24, 1, FLOAT, False, groups)
    with jit.as_gpu("sm_80"):
        check(x, weight, *vectors(weight), groups=groups)
    assert pointwise(launched) == [True]


@pytest.mark.parametrize(
    ("channels", "options"), [(6, {}), (8, {"padding": 1}), (8, {"stride": 2, "padding": 2})]
)
def test_other_1x1_float_layers_are_packed(device, launched, channels, options):
    x, weight = operands(device, (1, channels, 5, 5), 24, 1, FLOAT, channels_last=False)
    with jit.as_gpu("sm_80"):
        check(x, weight, **options)
    assert pointwise(launched) == [False]


def test_an_infinity_in_a_plane_reaches_only_its_own_pixel(device, launched):
    x, weight = operands(device, (2, 12, 5, 7), 8, 1, FLOAT, channels_last=False)
    x[0, -1, -1, -1] = x[1, 0, 0, 0] = x[1, 5, 2, -1] = torch.inf
    mean, variance = torch.zeros(8).to(x), torch.ones(8).to(x)
    with jit.as_gpu("sm_80"):
        y = conv_batch_norm(x, weight, None, mean, variance, relu=False)
    assert pointwise(launched) == [True]
    assert torch.equal(~y.isfinite(), x.isinf().any(1, keepdim=True).expand_as(y))


@pytest.mark.parametrize("side", [(6, 10), (7, 9)])
def test_planes_are_read_without_faults(side):
    x, weight = operands("cpu", (1, 44, *side), 24, 1, FLOAT, channels_last=False)
    with jit.as_gpu("sm_80"):
        report = jit.trace(conv_instance_norm, x, weight)
    assert not report.faults
    assert main_loop_counts(report).store_sectors == 0  # nothing was packed


def test_tf32_is_rounded_alike_however_the_operands_are_read(device):
    x, weight = operands(device, (1, 8, 6, 10), 24, 1, FLOAT, channels_last=False)
    with jit.as_gpu("sm_80"):
        from_planes = check(x, weight)
        in_place = check(x.contiguous(memory_format=torch.channels_last), weight)
        packed = check(one_element_in(x), one_element_in(weight))
    for other in (in_place, packed):  # cutting bits off on one path would differ by 1e-3
        assert (other - from_planes).abs().max() < 1e-5


def one_element_in(tensor):
    storage = tensor.new_empty(tensor.numel() + 1)
    return storage[1:].as_strided(tensor.shape, tensor.stride(), 1).copy_(tensor)


VIEWS = {
    "transposed": lambda t: t.transpose(2, 3),
    "cropped": lambda t: torch.cat([t, t], 3).contiguous(memory_format=torch.channels_last)[
        ..., ::2
    ],
    "expanded over rows": lambda t: t[:, :, :1].expand_as(t),
    "expanded over the batch": lambda t: t[:1].expand_as(t),
    "half the channels": lambda t: torch.cat([t, t], 1)[:, 4:12],
    "one element in": one_element_in,
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides(device, view):
    x, weight = operands(device, (2, 8, 6, 6), 8)
    check(x, weight, padding=1)  # leaves a plan that the view must not be given
    gamma, beta = torch.randn(8, 2).to(x).unbind(1)
    viewed = VIEWS[view]
    check(viewed(x), viewed(weight), None, gamma, beta, padding=1, residual=viewed(x))


@pytest.mark.parametrize("arch", ["sm_75", "sm_80"])
def test_two_passes(device, two_passes, arch):
    shape = 2, 3, 15, 19
    x, weight = operands(device, shape, 24)
    residual = torch.randn(shape[0], 24, *shape[2:]).to(x)
    with jit.as_gpu(arch):
        check(x, weight, *vectors(weight), padding=1, residual=residual)


def check_tiling(monkeypatch, device, tiles, dtype, channels_last, size=3):
    """A little more than one tile, both ways."""
    monkeypatch.setattr(tiling, "_TILINGS", [tiles])
    shape = 1, 16, 8, tiles.pixels // 8 + 1
    x, weight = operands(device, shape, tiles.channels + 8, size, dtype, channels_last)
    with hopper.use(False):
        check(x, weight, padding=size // 2)


@pytest.mark.parametrize(
    ("arch", "index", "channels_last"),
    [("sm_75", 3, False), ("sm_80", 0, True), ("sm_75", -2, True)],
)
def test_large_tiles_in_the_emulator(monkeypatch, arch, index, channels_last):
    with jit.as_gpu(arch):
        check_tiling(monkeypatch, "cpu", tiling._TILINGS[index], HALF, channels_last)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "channels_last", "size"),
    [(HALF, True, 3), (FLOAT, False, 1), (FLOAT, False, 3)],
)
@pytest.mark.parametrize("tiles", tiling._TILINGS, ids=str)
def test_every_tiling(monkeypatch, tiles, dtype, channels_last, size):
    gpu = jit.gpu_of("cuda")
    if not tiling._fit(tiles, gpu, tiling.uses_tensor_cores(dtype, gpu, tf32_allowed=True)):
        pytest.skip(f"the {gpu.name} has no room for these tiles")
    check_tiling(monkeypatch, "cuda", tiles, dtype, channels_last, size)


def layer_of(shape, out_channels, dtype):
    x = torch.zeros(1, dtype=dtype).expand(shape)
    weight = torch.zeros(1, dtype=dtype).expand(out_channels, shape[1], 3, 3)
    return describe(x, weight, None, {}, None, Options(1, 1, 1, 1, "zeros", True, 1e-5))


@pytest.mark.parametrize("gpu", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("tensor_cores", [True, False])
def test_chosen_tiles_fit_the_gpu_and_keep_it_busy(gpu, tensor_cores):
    for images, channels, side in itertools.product((1, 16), (24, 64, 256), (64, 100, 512)):
        layer = layer_of((images, channels, side, side), channels, HALF)
        fitting = tiling.candidates(layer, gpu, tensor_cores)
        tiles = min(fitting, key=lambda each: tiling.time(each, layer, gpu, measures=True))
        shared_bytes = tiles.shared_bytes + tiles.static_shared_bytes
        assert shared_bytes <= gpu.shared_bytes_per_block
        assert gpu.resident_blocks(tiles.threads, 64, shared_bytes) >= tiles.min_blocks
        assert (tiles.stages == 1) == (gpu.capability == 75)
        assert tiles.blocks(layer) >= gpu.multiprocessors / 2


@pytest.mark.parametrize("dtype", [HALF, FLOAT])
def test_on_hopper_a_small_layer_is_one_launch_and_a_large_one_takes_wgmma(dtype):
    def best(*shape):
        x, weight = operands("meta", (1, shape[1], 1, 1), shape[1], 3, dtype, dtype == HALF)
        layout = torch.channels_last if dtype == HALF else torch.contiguous_format
        x = torch.empty(shape, dtype=dtype, device="meta", memory_format=layout)
        layer = describe(x, weight, None, {}, None, Options(1, 1, 1, 1, "zeros", True, 1e-5))
        epilogue = Epilogue(jit.Plan(MODELS["sm_90"], [x, weight]), layer)
        return choice.ways(epilogue, x, weight, tf32_allowed=True, hopper=None)[0].tiles, layer

    for tiles, layer in (best(1, 64, 64, 64), best(1, 128, 32, 32)):  # the host's time counts
        assert isinstance(tiles, tiling.Tiling)
        assert tiles.blocks(layer) <= tiles.min_blocks * MODELS["sm_90"].multiprocessors
    assert isinstance(best(8, 192, 50, 70)[0], HopperTiling)


@pytest.mark.parametrize("arch", ["sm_75", "sm_80"])
@pytest.mark.parametrize(("passes", "few_tiles"), [(1, True), (1, False), (2, False)])
def test_no_faults(request, monkeypatch, arch, passes, few_tiles):
    if passes == 2:
        request.getfixturevalue("two_passes")
    monkeypatch.setattr(tiling.Tiling, "has_few_tiles", lambda self, layer: few_tiles)
    x, weight = operands("cpu", (1, 12, 5, 7), 8)
    arguments = x, weight, *vectors(weight)
    options = {"padding": 1, "residual": torch.randn(1, 8, 5, 7).half()}
    with jit.as_gpu(arch):
        report = jit.trace(conv_instance_norm, *arguments, **options)
    assert not report.faults
    assert report.counts.launches == (1 if passes == 1 else 4)
    assert_close(report.result, reference(*arguments, **options), tolerance_for(x, weight))


@pytest.mark.parametrize("arch", ["sm_75", "sm_80"])
def test_the_main_loop_uses_tensor_cores_without_bank_conflicts(arch):
    x, weight = operands("cpu", (1, 64, 8, 8), 32)
    with jit.as_gpu(arch):
        report = jit.trace(conv_instance_norm, x, weight, padding=1, faults=False)
    depth = 8 if arch == "sm_75" else 16
    assert report.counts.mma_instructions == (64 // 16) * (32 // 8) * (9 * 64 // depth)
    in_loop = main_loop_counts(report)
    assert in_loop.shared_load_requests > 0
    assert in_loop.load_bank_conflicts == in_loop.store_bank_conflicts == 0


def test_tf32_follows_torchs_flag(device):
    x, weight = operands(device, (1, 24, 7, 9), 8, dtype=FLOAT, channels_last=False)
    with jit.as_gpu("sm_80"):
        with tf32(True):
            rounded = check(x, weight, padding=1)
        with tf32(False):
            exact = check(x, weight, padding=1)
    assert (rounded - exact).abs().max() > 1e-5


def test_variance_does_not_cancel(device):
    x = (1000 + 0.001 * torch.arange(16.0, device=device)).view(1, 1, 4, 4)
    with tf32(False):
        y = conv_instance_norm(x, torch.ones(1, 1, 1, 1, device=device), relu=False)
    assert y.flatten()[0].item() == pytest.approx(-1.3415, abs=0.01)


def test_sums_are_not_kept_in_half_precision(device):
    side = 512 if device == "cuda" else 26  # either way the sum of squares overflows float16
    x = (10 + torch.randn(1, 1, side, side, device=device)).half()
    check(x, torch.ones(1, 1, 1, 1).to(x), relu=False)


def test_nan_stays_in_its_own_image_and_survives_relu(device):
    x, weight = operands(device, (2, 8, 6, 6), 8)
    x[0, 3, 2, 2] = torch.nan
    y = conv_instance_norm(x, weight, padding=1)
    assert y[0].isnan().all()
    assert_close(y[1:], reference(x[1:], weight, padding=1), tolerance_for(x, weight))


def test_a_weight_changed_in_place_is_seen(device):
    x, weight = operands(device, (1, 3, 6, 6), 8)
    check(x, weight, padding=1)
    weight.data.copy_(torch.randn_like(weight))
    check(x, weight, padding=1)


def test_an_empty_batch_launches_nothing():
    x, weight = operands("cpu", (0, 8, 6, 6), 16)
    report = jit.trace(conv_instance_norm, x, weight)
    assert report.result.shape == (0, 16, 4, 4)
    assert report.counts.launches == 0


@pytest.mark.parametrize(("dtype", "shape"), [(HALF, (2, 8, 7, 9)), (FLOAT, (2, 3, 1, 1))])
def test_batch_norm_and_its_gradient(device, dtype, shape):
    x, weight = operands(device, shape, 40, dtype=dtype, channels_last=dtype == HALF)
    bias, mean, gamma, beta = vectors(weight, 4)
    variance, residual = torch.rand_like(mean) + 0.5, torch.randn(2, 40, *shape[2:]).to(x)
    tensors = x.requires_grad_(), weight, bias, mean, variance, gamma, beta
    got = conv_batch_norm(*tensors, padding=1, residual=residual, relu=False)
    exact = in_float64(*tensors)
    expected = F.batch_norm(convolved(*exact[:3], padding=1), *exact[3:]) + residual
    assert_close(got, expected, tolerance_for(x, weight))
    upstream = torch.randn_like(got)
    (got_grad,) = torch.autograd.grad(got, x, upstream)
    (expected_grad,) = torch.autograd.grad(expected, exact[0], upstream.double())
    assert_close(got_grad, expected_grad, tolerance_for(x, weight))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": [1.0]}, TypeError, "x must be a torch.Tensor"),
        ({"x": torch.zeros(4, 6, 6)}, ValueError, "x must have shape"),
        ({"x": torch.zeros(1, 4, 6, 6).double()}, TypeError, "x must be"),
        ({"x": torch.zeros(1, 4, 6, 6, device="meta")}, ValueError, "x must be on"),
        ({"x": torch.zeros(1, 5, 6, 6)}, ValueError, "takes 4 channels, but x has 5"),
        ({"x": torch.zeros(1, 4, 2, 6)}, ValueError, "x is 2×6"),
        ({"x": torch.zeros(1, 4, 3, 3)}, ValueError, "planes of one pixel"),
        ({"x": torch.zeros(1).expand(1, 4, 2**16, 2**16)}, ValueError, "x is too large"),
        ({"weight": None}, TypeError, "weight must be a torch.Tensor"),
        ({"weight": torch.zeros(8, 4, 3, 3).half()}, TypeError, "weight must be torch.float32"),
        ({"weight": torch.zeros(0, 4, 3, 3)}, ValueError, "weight must not be empty"),
        ({"bias": torch.zeros(7)}, ValueError, "bias must have shape"),
        ({"gamma": torch.zeros(8).half()}, TypeError, "gamma must be"),
        ({"beta": torch.zeros(8, device="meta")}, ValueError, "beta is on meta"),
        ({"residual": torch.zeros(1, 8, 6, 6)}, ValueError, "residual must have shape"),
        ({"stride": 0}, ValueError, "stride must be from 1"),
        ({"dilation": (1, 1, 1)}, TypeError, "dilation must be a whole number or a pair"),
        ({"padding": -1}, ValueError, "padding must be from 0"),
        ({"padding": "same", "stride": 2}, ValueError, "needs a stride of 1"),
        ({"padding": 6, "padding_mode": "reflect"}, ValueError, "padding .* to be reflected"),
        ({"padding_mode": "circular"}, ValueError, "padding_mode must be"),
        ({"groups": 3}, ValueError, "groups=3 must divide"),
        ({"eps": -1.0}, ValueError, "eps must be"),
    ],
)
def test_errors_name_the_argument(change, error, message):
    arguments = {"x": torch.zeros(1, 4, 6, 6), "weight": torch.zeros(8, 4, 3, 3)} | change
    with pytest.raises(error, match=message):
        conv_instance_norm(**arguments)


@pytest.mark.gpu
@pytest.mark.parametrize("arch", [None, "sm_75"])
@pytest.mark.parametrize(("dtype", "channels_last"), [(HALF, True), (FLOAT, False)])
@pytest.mark.parametrize(
    ("shape", "out_channels"),
    [((1, 64, 64, 64), 64), ((1, 128, 128, 128), 128), ((5, 64, 251, 244), 72)],
)
def test_large_layers_repeat_exactly(arch, dtype, channels_last, shape, out_channels):
    x, weight = operands("cuda", shape, out_channels, dtype=dtype, channels_last=channels_last)
    with jit.as_gpu(arch) if arch else contextlib.nullcontext():
        first = check(x, weight, padding=1)
        assert torch.equal(first, conv_instance_norm(x, weight, padding=1))


@pytest.mark.gpu
def test_a_replay_cannot_slip_past_a_trace():
    x, weight = operands("cuda", (1, 8, 6, 6), 8)
    check(x, weight)
    with pytest.raises(ValueError, match="inside a trace"):
        jit.trace(lambda: conv_instance_norm(x, weight))


@pytest.mark.gpu
def test_streams_do_not_share_scratch():
    layers = [operands("cuda", (1, 64, 32, 32), 64, channels_last=False) for _ in range(2)]
    expected = [check(*layer) for layer in layers]
    streams = [torch.cuda.Stream() for _ in layers]
    torch.cuda.synchronize()
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(50_000_000)  # lets both queues fill, so that their launches overlap
    results = []
    for index in [0, 1] * 20:
        with torch.cuda.stream(streams[index]):
            results.append((conv_instance_norm(*layers[index]), expected[index]))
    torch.cuda.synchronize()
    assert all(torch.equal(*pair) for pair in results)


@pytest.mark.gpu
def test_more_images_than_a_grids_second_dimension_holds():
    check(*operands("cuda", (70_000, 8, 4, 4), 8), padding=1)


@pytest.mark.gpu
@pytest.mark.parametrize("channels_last", [True, False])
def test_more_than_two_billion_elements(channels_last):
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x = torch.empty(130, 64, 512, 512, device="cuda", dtype=HALF, memory_format=layout).normal_()
    weight = torch.randn(64, 64, 1, 1).to(x)
    last = conv_instance_norm(x, weight)[-1:]
    assert_close(last, reference(x[-1:], weight), tolerance_for(x, weight))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 16, 20, 20), (8, 16, 200, 200)])
def test_replays_in_a_cuda_graph(shape):
    x, weight = operands("cuda", shape, 16, channels_last=False)
    conv_instance_norm(x, weight)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = conv_instance_norm(x, weight)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_close(y, reference(x, weight), tolerance_for(x, weight))
