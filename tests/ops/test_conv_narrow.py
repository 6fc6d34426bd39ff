"""The kernel for large filters with very few out channels, against float64 PyTorch."""

import pytest
import torch
import torch.nn.functional as F

from warpwise import jit
from warpwise.jit import MODELS
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops.conv import narrow, narrow_conv

HALF, BFLOAT = torch.float16, torch.bfloat16
REFLECT = {"padding": 4, "padding_mode": "reflect"}


def operands(device, shape, out_channels, size=(9, 9), dtype=HALF, layout=torch.channels_last):
    # Brighter towards the bottom, so that the tiles' means differ.
    x = torch.randn(shape) + torch.linspace(0, 2, shape[2])[:, None]
    weight = torch.randn(out_channels, shape[1], *size) / (shape[1] * size[0] * size[1]) ** 0.5
    return [each.to(device, dtype, memory_format=layout) for each in (x, weight)]


def convolved(x, weight, padding=0, padding_mode="zeros"):
    if padding_mode == "reflect":
        x, padding = F.pad(x, [padding] * 4, "reflect"), 0
    return F.conv2d(x.double(), weight.double(), padding=padding)


def check_output(x, weight, **options):
    bias = torch.randn(len(weight), 2).to(x)[:, 0]
    y = narrow_conv(x, weight, bias, **options)
    expected = convolved(x, weight, **options) + bias[:, None, None]
    assert_close(y, expected, Tolerance(terms=weight[0].numel()))
    return y


@pytest.mark.parametrize(("arch", "dtype"), [("sm_75", HALF), ("sm_80", BFLOAT)])
def test_several_tiles_each_way(device, arch, dtype):
    with jit.as_gpu(arch):
        y = check_output(*operands(device, (2, 40, 19, 27), 3, dtype=dtype), **REFLECT)
    assert y.is_contiguous(memory_format=torch.channels_last)


def test_the_smallest_image_that_can_be_reflected(device):
    check_output(*operands(device, (1, 8, 5, 5), 3), **REFLECT)


@pytest.mark.parametrize("padding", [0, (1, 6)])
def test_zero_padding_and_a_filter_that_fills_all_32_places(device, padding):
    planar = operands(device, (2, 5, 9, 13), 4, (5, 8), layout=torch.contiguous_format)
    assert check_output(*planar, padding=padding).is_contiguous()


def test_views(device):
    x, weight = operands(device, (1, 16, 14, 14), 3)
    check_output(x[:, 8:, ::2, 1::2], weight[:, 8:].transpose(2, 3), **REFLECT)


def test_a_nan_spoils_only_the_outputs_that_see_it(device):
    x, weight = operands(device, (1, 8, 12, 30), 3)
    x[0, 0, 1, 25] = torch.nan
    assert torch.equal(
        narrow_conv(x, weight, **REFLECT).isnan(), convolved(x, weight, **REFLECT).isnan()
    )


@pytest.mark.parametrize("arch", ["sm_75", "sm_80"])
def test_no_faults_and_no_bank_conflicts(arch):
    x, weight = operands("cpu", (1, 8, 6, 7), 3)
    with jit.as_gpu(arch):
        report = jit.trace(lambda: narrow_conv(x, weight, **REFLECT))
    assert not report.faults
    counts = report.counts
    assert counts.load_bank_conflicts == counts.store_bank_conflicts == 0


@pytest.mark.parametrize("gpu", MODELS.values(), ids=list(MODELS))
def test_the_tiles_fit_each_gpu(gpu):
    tiles = narrow.choose(gpu)
    shared_bytes = tiles.line_bytes(narrow.LARGEST_FILTER) + 12 * tiles.threads
    assert shared_bytes <= gpu.shared_bytes_per_block
    assert gpu.resident_blocks(tiles.threads, 128, shared_bytes) >= tiles.min_blocks


def test_gradients(device):
    tensors = [each.requires_grad_() for each in operands(device, (1, 8, 6, 7), 3)]
    grad = torch.randn(1, 3, 6, 7).to(tensors[0])
    got = torch.autograd.grad(narrow_conv(*tensors, **REFLECT), tensors, grad)
    exact = [each.detach().double().requires_grad_() for each in tensors]
    expected = torch.autograd.grad(convolved(*exact, **REFLECT), exact, grad.double())
    for pair in zip(got, expected, strict=True):
        assert_close(*pair, Tolerance(terms=243, through=HALF))


def test_an_empty_batch():
    assert narrow_conv(*operands("cpu", (0, 8, 9, 9), 3)).shape == (0, 3, 1, 1)


@pytest.mark.parametrize(
    ("changes", "options", "error", "message"),
    [
        ({"dtype": torch.float32}, {}, TypeError, "x must be torch.float16 on the T4"),
        ({"dtype": BFLOAT}, {}, TypeError, "not torch.bfloat16"),
        ({"out_channels": 4}, {}, ValueError, "at most 32 out channels"),
        ({"size": (11, 9)}, {}, ValueError, "filter of 5 to 9"),
        ({}, {"stride": 2}, ValueError, "stride"),
    ],
)
def test_limits_are_named(changes, options, error, message):
    tensors = operands("cpu", (1, 8, 12, 12), **{"out_channels": 3} | changes)
    with jit.as_gpu("sm_75"), pytest.raises(error, match=message):
        narrow_conv(*tensors, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(512, 512), (301, 1451)])
def test_large_images(size):
    check_output(*operands("cuda", (2, 32, *size), 3), **REFLECT)
