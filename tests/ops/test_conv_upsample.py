"""Upsampling inside the convolution's loads, and the operator as PyTorch's compilers see it."""

import pytest
import torch
import torch.nn.functional as F

from warpwise import jit
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops import conv_batch_norm, conv_instance_norm

TOLERANCE = Tolerance(terms=72, through=torch.float16)


def operands(device, shape=(2, 8, 3, 5), out_channels=8, layout=torch.channels_last):
    x, weight = torch.randn(shape), torch.randn(out_channels, shape[1], 3, 3) / 8
    return [each.to(device, torch.float16, memory_format=layout) for each in (x, weight)]


def convolved(x, weight, upsample, padding_mode, stride=1):
    enlarged = F.interpolate(x.double(), scale_factor=upsample)
    padded = F.pad(enlarged, [1] * 4, "reflect" if padding_mode == "reflect" else "constant")
    return F.conv2d(padded, weight.double(), stride=stride)


@pytest.mark.parametrize(
    ("arch", "shape", "options"),
    [
        ("sm_75", (2, 8, 3, 5), {"upsample": 2, "padding_mode": "reflect"}),
        ("sm_75", (1, 3, 1, 1), {"upsample": 2, "padding_mode": "reflect"}),
        ("sm_80", (1, 8, 5, 3), {"upsample": 3, "padding_mode": "zeros", "stride": 2}),
    ],
)
def test_upsampling(device, arch, shape, options):
    x, weight = operands(device, shape)
    with jit.as_gpu(arch):
        y = conv_instance_norm(x, weight, padding=1, eps=0.1, **options)
    expected = F.instance_norm(convolved(x, weight, **options), eps=0.1).relu()
    assert_close(y, expected, TOLERANCE)


def test_upsampling_before_a_batch_norm(device):
    x, weight = operands(device)
    mean, variance = torch.zeros(8).to(x), torch.ones(8).to(x)
    y = conv_batch_norm(x, weight, None, mean, variance, padding=1, upsample=2, eps=0)
    assert_close(y, convolved(x, weight, 2, "zeros").relu(), TOLERANCE)


@pytest.mark.parametrize("upsample", [0, 1.5, "2"])
def test_upsample_must_be_whole(upsample):
    with pytest.raises(ValueError, match="upsample must be a whole number"):
        conv_instance_norm(*operands("cpu"), upsample=upsample)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "out_channels"), [((1, 128, 128, 128), 64), ((1, 64, 256, 256), 32)]
)
def test_upsampling_large_images(shape, out_channels):
    x, weight = operands("cuda", shape, out_channels)
    y = conv_instance_norm(x, weight, padding=1, padding_mode="reflect", upsample=2)
    assert_close(y, F.instance_norm(convolved(x, weight, 2, "reflect")).relu(), TOLERANCE)


def test_opcheck(device):
    x, weight = (each.requires_grad_() for each in operands(device))
    # opcheck wants gradients to repeat. On a GPU, PyTorch sums a reflection's with atomics.
    options = [1, 1], [1, 1], [1, 1], 1, "zeros", True, 1e-5, 2
    arguments = x, weight, None, None, None, None, *options
    torch.library.opcheck(torch.ops.warpwise.conv_instance_norm.default, arguments)


@pytest.mark.parametrize("padding", [1, "same"])
def test_compiles_as_one_graph_with_gradients(device, padding):
    def layer(x, weight):
        return 2 * conv_instance_norm(
            x, weight, padding=padding, padding_mode="reflect", upsample=2
        )

    torch.compiler.reset()
    tensors = [each.requires_grad_() for each in operands(device)]
    y = torch.compile(layer, fullgraph=True, backend="aot_eager")(*tensors)
    assert torch.equal(y, layer(*tensors))

    grad = torch.randn_like(y)
    exact = [each.detach().double().requires_grad_() for each in tensors]
    expected = 2 * F.instance_norm(convolved(*exact, 2, "reflect")).relu()
    wanted = torch.autograd.grad(expected, exact, grad.double())
    for pair in zip(torch.autograd.grad(y, tensors, grad), wanted, strict=True):
        assert_close(*pair, TOLERANCE)
