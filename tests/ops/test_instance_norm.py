"""ww.ops.instance_norm against float64, in the emulator and on the GPU."""

import pytest
import torch

from warpwise import jit, ops
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops.instance_norm import instance_norm
from warpwise.ops.instance_norm.choice import choose_path
from warpwise.ops.instance_norm.forward import normalize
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

CONTIGUOUS, CHANNELS_LAST = torch.contiguous_format, torch.channels_last
LAYOUTS = pytest.mark.parametrize("layout", [CONTIGUOUS, CHANNELS_LAST], ids=["nchw", "nhwc"])


def reference(x, weight=None, bias=None, eps=1e-5):
    planes = x.double().flatten(2)
    variance, mean = torch.var_mean(planes, dim=2, correction=0, keepdim=True)
    y = (planes - mean) / (variance + eps).sqrt()
    if weight is not None:
        y = y * weight.double()[:, None]
    if bias is not None:
        y = y + bias.double()[:, None]
    return y.reshape(x.shape)


def sloped(shape, device, dtype=torch.float32, layout=CONTIGUOUS):
    """Noise on a slope: no two planes, and no two parts of a plane, have the same moments."""
    per_plane = (*shape[:2], *[1] * (len(shape) - 2))
    slope = torch.linspace(-2, 2, torch.Size(shape[2:]).numel()).reshape(shape[2:])
    x = (torch.randn(shape) + slope) * (0.5 + torch.rand(per_plane)) + 3 * torch.randn(per_plane)
    return x.to(device, dtype).contiguous(memory_format=layout)


def affine(x):
    return torch.randn(2, x.shape[1]).to(x).unbind()


def check(x, weight=None, bias=None, eps=1e-5):
    before = x.clone()
    y = instance_norm(x, weight, bias, eps)
    assert (y.dtype, y.device) == (x.dtype, x.device)
    assert_close(y, reference(x, weight, bias, eps), Tolerance(terms=x[0, 0].numel()))
    assert torch.equal(x, before)
    return y


def path_on_t4(shape, dtype, layout):
    size = torch.Size(shape[2:]).numel()
    problem = Problem(*shape[:2], size, dtype, dtype, layout == CHANNELS_LAST)
    with jit.as_gpu("sm_75") as t4:
        return type(choose_path(problem, t4))


# For each portable path, odd shapes that a T4 sends down it.
PATHS = [
    pytest.param(*case, id=f"{case[0].__name__}-{str(case[2]).removeprefix('torch.')}")
    for case in [
        (ByLanes, (3, 7, 3, 5), torch.float32, CONTIGUOUS),
        (ByLanes, (2, 5, 17, 19), torch.float16, CONTIGUOUS),
        (ByBlock, (2, 3, 37, 41), torch.float32, CONTIGUOUS),
        (ByBlock, (1, 3, 91, 93), torch.bfloat16, CONTIGUOUS),
        (Together, (2, 4, 181, 183), torch.float32, CONTIGUOUS),
        (Together, (1, 16, 181, 183), torch.float16, CONTIGUOUS),
        (Split, (1, 2, 181, 183), torch.float32, CONTIGUOUS),
        (Split, (1, 2, 181, 183), torch.float16, CONTIGUOUS),
        (BySlab, (3, 40, 31, 33), torch.float32, CHANNELS_LAST),
        (BySlab, (9, 5, 44, 50), torch.float16, CHANNELS_LAST),
        (ResidentSlab, (2, 3, 13, 11), torch.float32, CHANNELS_LAST),
        (ResidentSlab, (2, 42, 7, 9), torch.float16, CHANNELS_LAST),
        (ByTile, (2, 3, 91, 93), torch.float32, CHANNELS_LAST),
        (ByTile, (1, 40, 61, 63), torch.bfloat16, CHANNELS_LAST),
    ]
]


@pytest.mark.parametrize(("path", "shape", "dtype", "layout"), PATHS)
def test_every_portable_path_is_right(device, path, shape, dtype, layout):
    assert path_on_t4(shape, dtype, layout) is path
    x = sloped(shape, device, dtype, layout)
    with jit.as_gpu("sm_75"):
        y = check(x, *affine(x))
    assert y.stride() == x.stride()


@pytest.mark.parametrize(("path", "shape", "dtype", "layout"), PATHS)
def test_no_path_has_a_fault(path, shape, dtype, layout):
    x = sloped(shape, "cpu", dtype, layout)
    with jit.as_gpu("sm_75"):
        report = jit.trace(instance_norm, x, *affine(x))
    assert report.faults == []
    assert report.warnings == []
    assert report.counts.launches == (2 if path in (Split, ByTile) else 1)


@pytest.mark.parametrize(("path", "shape", "dtype", "layout"), PATHS[::2])
def test_a_large_mean_costs_no_accuracy(device, path, shape, dtype, layout):
    check(1000 + 0.01 * sloped(shape, device, dtype, layout))


@pytest.mark.parametrize(("path", "shape", "dtype", "layout"), PATHS[::2])
def test_a_nan_spoils_only_its_own_plane(device, path, shape, dtype, layout):
    x = sloped(shape, device, dtype, layout)
    expected = reference(x)
    x[0, 1, -1, -1] = torch.nan
    y = instance_norm(x)
    assert y[0, 1].isnan().all()
    y[0, 1] = expected[0, 1]
    assert_close(y, expected, Tolerance(terms=x[0, 0].numel()))


@pytest.mark.parametrize(("path", "shape", "dtype", "layout"), PATHS[3::4])
def test_sm_80_is_right_too(device, path, shape, dtype, layout):
    x = sloped(shape, device, dtype, layout)
    with jit.as_gpu("sm_80"):
        check(x, *affine(x))


def test_a_plane_that_fits_is_read_once_in_vectors_of_16_bytes():
    x = torch.randn(1, 4, 64, 64)
    counts = jit.trace(instance_norm, x, faults=False).counts
    assert counts.load_sectors < 1.05 * x.nbytes / 32
    assert counts.store_sectors == x.nbytes / 32
    assert counts.store_bytes == 32 * 16 * counts.store_requests


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_channels_last_stores_whole_packs(dtype):
    x = sloped((1, 32, 64, 40), "cpu", dtype, CHANNELS_LAST)
    counts = jit.trace(instance_norm, x, faults=False).launches[-1].counts
    assert counts.store_sectors == x.nbytes / 32
    assert counts.store_bytes == 32 * 16 * counts.store_requests


@pytest.mark.parametrize(
    "path", [Split(32, vectors=1), Together(40, 32, planes_at_once=2), Staged(1, 32)], ids=str
)
def test_huge_planes_in_miniature(device, path):
    """With tiny blocks, a small plane goes round the loops that only a huge one otherwise does."""
    x = sloped((1, 3, 71, 73), device)
    weight, bias = affine(x)
    if device == "cpu":
        traced = jit.trace(normalize, (x, weight, bias), 1e-5, path)
        assert traced.faults == []
        y = traced.result
    else:
        y = normalize((x, weight, bias), 1e-5, path)
    assert_close(y, reference(x, weight, bias), Tolerance(terms=71 * 73))


@pytest.mark.parametrize(
    ("path", "shape", "dtype"),
    [
        (ResidentSlab(width=1, columns=1, warps=1, blocks=1), (2, 3, 7, 9), torch.float16),
        (ResidentSlab(width=2, columns=32, warps=4, blocks=1), (2, 70, 7, 9), torch.bfloat16),
        (ResidentSlab(width=4, columns=2, warps=16, blocks=1), (1, 20, 23, 25), torch.float32),
        (BySlab(width=4, slab=3, threads=128, parts=1), (2, 3, 23, 12), torch.float32),
        (BySlab(width=4, slab=16, threads=128, parts=1), (2, 40, 17, 19), torch.float16),
        (ByTile(width=4, slab=3, threads=256, parts=3), (2, 3, 36, 41), torch.float32),
        # These images start and end within a vector, each at another place.
        (BySlab(width=4, slab=37, threads=128, parts=1), (5, 37, 3, 3), torch.float32),
        (ByTile(width=8, slab=5, threads=256, parts=2), (9, 5, 7, 9), torch.float16),
        (ByTile(width=8, slab=150, threads=256, parts=3), (3, 150, 3, 7), torch.bfloat16),
        # And these slabs run on from one pixel into the next.
        (ByTile(width=4, slab=32, threads=256, parts=2, copies=8), (3, 37, 9, 11), torch.float32),
        (ByTile(width=8, slab=64, threads=256, parts=1, copies=4), (2, 68, 7, 9), torch.float16),
    ],
    ids=str,
)
def test_any_table_of_threads_is_right_though_the_first_pixel_is_far_out(
    device, path, shape, dtype
):
    x = sloped(shape, device, dtype, CHANNELS_LAST)
    x[:, :, 0, 0] = 1e4
    weight, bias = affine(x)
    y = normalize((x, weight, bias), 1e-5, path)
    assert_close(y, reference(x, weight, bias), Tolerance(terms=x[0, 0].numel()))


@pytest.mark.parametrize(
    ("path", "layout"),
    [
        (Staged(4, 32), CONTIGUOUS),
        (BySlab(4, 6, 32, 4), CHANNELS_LAST),
        (ResidentSlab(width=2, columns=2, warps=4, blocks=4), CHANNELS_LAST),
    ],
    ids=str,
)
def test_a_cluster_in_miniature(path, layout):
    x = 1000 + sloped((2, 6, 37, 42), "cpu", layout=layout)
    with jit.as_gpu("sm_90"):
        traced = jit.trace(normalize, (x, None, None), 1e-5, path)
    assert traced.faults == []
    assert_close(traced.result, reference(x), Tolerance(terms=37 * 42))


def test_small_planes_that_start_anywhere_are_stored_in_vectors():
    x = sloped((2, 5, 17, 19), "cpu", torch.float16)
    counts = jit.trace(instance_norm, x, *affine(x), faults=False).counts
    assert counts.store_requests == 10 * 3  # a warp for each plane: two vectors, and a loose value


@pytest.mark.gpu
@LAYOUTS
def test_every_candidate_of_the_tuner_agrees(layout):
    x = sloped((3, 24, 150, 151), "cuda", torch.float16, layout)
    with ops.tuning(verbose=False) as searches:
        check(x)
    assert [each.dropped for each in searches[0].trials if each.dropped] == []


@LAYOUTS
def test_the_ramp_on_which_the_textbook_variance_cancels(device, layout):
    ramp = (1000 + 0.001 * torch.arange(16.0)).reshape(1, 1, 4, 4).repeat(1, 3, 1, 1)
    y = check(ramp.to(device, memory_format=layout))
    assert y[0, 0, 0, 0].item() == pytest.approx(-1.3415, abs=0.01)


@LAYOUTS
def test_a_first_value_far_from_the_rest(device, layout):
    x = sloped((2, 3, 37, 41), device, layout=layout)
    x[:, :, 0, 0] = 1e4
    check(x)


def test_half_precision_is_summed_in_float32(device):
    check((10 + 0.1 * torch.randn(1, 1, 512, 512)).to(device, torch.float16))


@LAYOUTS
def test_a_constant_plane_gives_the_bias(device, layout):
    x = torch.full((1, 3, 3, 5), 1234.567).to(device, memory_format=layout)
    weight, bias = affine(x)
    assert torch.equal(instance_norm(x, weight, bias), bias.reshape(1, 3, 1, 1).expand_as(x))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 8, 9, 31, 32, 33])
def test_heads_and_tails_of_every_length(device, size):
    x = sloped((1, 5, size), device)
    check(x, *affine(x))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.transpose(2, 3),
        lambda x: x.transpose(0, 1),
        lambda x: x[:, :, ::2, 1:],
        lambda x: x[:1, :1].expand(2, 3, -1, -1),
        lambda x: x[..., :1].expand(-1, -1, -1, 4),
        lambda x: x.contiguous(memory_format=CHANNELS_LAST)[:, :, 1:, ::2],
        lambda x: x.flatten(2).mT.contiguous().mT,
        lambda x: x[:, :, None].contiguous(memory_format=torch.channels_last_3d),
    ],
    ids=["transposed", "swapped", "sliced", "expanded", "smeared", "cropped", "nlc", "ndhwc"],
)
def test_any_strides(device, view):
    check(view(sloped((2, 3, 4, 5), device)))


def test_channels_last_is_not_read_as_contiguous(device):
    x = torch.arange(12.0, device=device).reshape(1, 3, 2, 2)
    assert_close(instance_norm(x.to(memory_format=CHANNELS_LAST)), reference(x))


@LAYOUTS
@pytest.mark.parametrize(("dtype", "offset"), [(torch.float32, 1), (torch.float16, 2)])
def test_a_tensor_that_starts_inside_its_storage(device, layout, dtype, offset):
    aligned = sloped((1, 8, 9, 11), device, dtype, layout)
    x = aligned.new_empty(aligned.numel() + offset)
    x = x.as_strided(aligned.shape, aligned.stride(), offset).copy_(aligned)
    assert x.data_ptr() % 16
    check(x)


def test_weight_and_bias_in_every_form(device):
    x = sloped((2, 5, 17, 19), device, torch.float16)
    weight, bias = torch.randn(5, 2, device=device).unbind(1)  # float32, and not contiguous
    check(x, weight, bias, eps=0.5)
    check(x, weight, None)
    check(x, None, bias.half(), eps=0)
    check(x, weight.half(), bias)


@LAYOUTS
def test_more_planes_than_a_grid_has_rows(device, layout):
    # In channels_last each image has a block, and 70,000 of those are slow to emulate.
    shape = (70_000, 3, 2, 2) if device == "cuda" else (2, 35_000, 2, 2)
    check(sloped(shape, device, layout=layout))


@pytest.mark.parametrize("shape", [(0, 3, 4, 4), (2, 0, 4, 4), (2, 3, 0, 4)])
def test_an_empty_input_launches_nothing(device, shape):
    assert instance_norm(torch.empty(shape, device=device)).shape == shape
    assert jit.trace(instance_norm, torch.empty(shape)).counts.launches == 0


@LAYOUTS
def test_gradients(device, layout):
    x = sloped((1, 3, 3, 5), device, layout=layout)
    ours = [tensor.clone().requires_grad_() for tensor in (x, *affine(x))]
    exact = [tensor.detach().double().requires_grad_() for tensor in ours]
    upstream = torch.randn_like(x)
    instance_norm(*ours).relu_().backward(upstream)
    reference(*exact).relu().backward(upstream.double())
    for got, expected in zip(ours, exact, strict=True):
        assert_close(got.grad, expected.grad, Tolerance(terms=15))


X = torch.zeros(2, 3, 4, 4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": [1.0]}, TypeError, "x must be a torch.Tensor"),
        ({"x": X.double()}, TypeError, "x must be .* not torch.float64"),
        ({"x": X[0, 0]}, ValueError, "x must have shape"),
        ({"x": X.to("meta")}, ValueError, "x must be on"),
        ({"weight": torch.ones(4)}, ValueError, r"weight must have shape \[3\]"),
        ({"weight": 2.0}, TypeError, "weight must be a torch.Tensor"),
        ({"bias": torch.ones(3).half()}, TypeError, "bias must be torch.float32, not"),
        ({"bias": torch.ones(3, device="meta")}, ValueError, "bias is on meta, but x is on cpu"),
        ({"eps": -1.0}, ValueError, "eps must be zero or more"),
        ({"eps": "small"}, TypeError, "eps must be a number"),
    ],
)
def test_errors_name_the_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        instance_norm(**({"x": X} | arguments))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("side", [131, 256, 361])
def test_planes_that_need_a_cluster(dtype, side):
    x = sloped((2, 8, side, side), "cuda", dtype)
    path = choose_path(Problem(2, 8, side * side, dtype, dtype), jit.gpu_of("cuda"))
    if not isinstance(path, ByCluster):
        pytest.skip("this GPU takes another path for such planes")
    weight, bias = affine(x)
    assert torch.equal(check(x, weight, bias), instance_norm(x, weight, bias))


@pytest.mark.gpu
@LAYOUTS
@pytest.mark.parametrize(
    "shape",
    [
        (1, 2, 2501, 2499),
        (3, 20, 511, 513),
        (3, 72, 130, 126),
        (40, 256, 28, 28),
        (2, 90, 181, 183),
        (9, 31, 151, 217),
        (3, 299, 138, 207),
    ],
)
def test_large_shapes(shape, layout):
    x = sloped(shape, "cuda", layout=layout)
    check(x, *affine(x))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((2100, 4096, 16, 16), CONTIGUOUS),
        ((2100, 64, 128, 128), CONTIGUOUS),
        ((530, 64, 256, 256), CONTIGUOUS),
        ((130, 64, 512, 512), CONTIGUOUS),
        ((9, 16, 4096, 4096), CONTIGUOUS),
        ((9, 64, 2048, 2048), CHANNELS_LAST),
    ],
)
def test_more_than_two_to_the_31_values(shape, layout):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 12 * 2**30:
        pytest.skip("needs 12 GiB of free GPU memory")
    x = torch.empty(shape, device="cuda", dtype=torch.float16, memory_format=layout).normal_()
    assert x.numel() > 2**31
    last = instance_norm(x)[-1:, -1:]
    assert_close(last, reference(x[-1:, -1:]), Tolerance(terms=last.numel()))


@pytest.mark.gpu
@LAYOUTS
@pytest.mark.parametrize("side", [32, 256, 1000])
def test_a_cuda_graph_replays_on_new_values(side, layout):
    x = sloped((1, 8, side, side), "cuda", layout=layout)
    instance_norm(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = instance_norm(x)
    for _ in range(2):
        x.copy_(sloped(x.shape, "cuda"))
        graph.replay()
        assert_close(y, reference(x), Tolerance(terms=side * side))
