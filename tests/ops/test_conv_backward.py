"""The gradients of `conv_instance_norm`, against autograd on the formula in float64."""

import itertools
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from tests.ops.convolutions import (
    FLOAT,
    HALF,
    by_way,
    convolved,
    in_float64,
    operands,
    tf32,
    vectors,
)

from warpwise import jit
from warpwise.measure.benchmark import wrong_values
from warpwise.measure.problems import OURS
from warpwise.measure.suites.conv import conv_training
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops import conv_instance_norm, hopper
from warpwise.ops.conv import depthwise_backward, norm_backward, table, transposed


def formula(x, weight, bias, gamma, beta, residual, upsample=1, **options):
    """All but the ReLU."""
    raw = convolved(F.interpolate(x, scale_factor=upsample), weight, bias, **options)
    variance, mean = torch.var_mean(raw, (2, 3), correction=0, keepdim=True)
    y = (raw - mean) * (variance + 1e-5).rsqrt()
    y = y if gamma is None else y * gamma[:, None, None] + beta[:, None, None]
    return y if residual is None else y + residual


def leaves(tensors):
    return [None if each is None else each.detach().requires_grad_() for each in tensors]


def check_gradients(x, weight, affine=True, residual=False, relu=True, in_tf32=False, **options):
    tensors = [x, weight, *(vectors(weight) if affine else [None] * 3), None]
    shape = formula(*in_float64(*tensors), **options).shape
    tensors[5] = torch.randn(shape).to(x) if residual else None
    ours, exact = leaves(tensors), leaves(in_float64(*tensors))
    expected = formula(*exact, **options)
    # Rounding decides whether a ReLU at the brink is open, so no gradient comes in there.
    grad = torch.randn(shape).to(x) * (expected.abs() > 0.02)
    expected = expected.relu() if relu else expected
    expected.backward(grad.double())
    with tf32(in_tf32):
        y = conv_instance_norm(*ours[:5], residual=ours[5], relu=relu, **options)
        y.mul_(1).backward(grad)  # the result is the caller's to change
    through = x.dtype if x.dtype != FLOAT else "tf32" if in_tf32 else None
    tolerance = Tolerance(terms=shape.numel() * weight[0, 0].numel(), through=through)
    assert_close(y, expected, tolerance)
    for place, (got, wanted) in enumerate(zip(ours, exact, strict=True)):
        if place == 2 and affine:
            assert not got.grad.any()  # the bias has no effect
        elif got is not None:
            assert_close(got.grad, wanted.grad, tolerance)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("size", "options"),
    [
        (3, {"padding": 1, "residual": True}),
        (3, {"padding": (1, 2), "padding_mode": "reflect", "upsample": 2, "stride": 2}),
        (2, {"padding": "same", "affine": False, "relu": False, "residual": True}),
    ],
)
def test_planes(device, size, options):
    check_gradients(*operands(device, (2, 3, 7, 9), 4, size, FLOAT, False), **options)


def test_the_backward_pass_ignores_autocast():
    x, weight = operands("cpu", (2, 24, 7, 9), 24, groups=24)
    with torch.autocast("cpu", HALF):  # which would reflect x in float32
        check_gradients(x, weight, padding=1, groups=24, padding_mode="reflect")


@pytest.mark.parametrize("most_parts", [64, 4])
def test_channels_last_in_many_parts(device, monkeypatch, fresh_plans, most_parts):
    def in_parts(layer, gpu, in_planes):
        return table.Table(layer, width=8, lines=2, lanes=5, steps=63, part_steps=10)

    monkeypatch.setattr(norm_backward, "shared_out", in_parts)
    monkeypatch.setattr(norm_backward, "_MOST_PARTS", most_parts)
    x, weight = operands(device, (2, 24, 7, 9), 24, groups=24)
    check_gradients(x, weight, padding=1, groups=24)


def test_hopper_keeps_what_they_need(device):
    if device == "cuda" and not jit.has_gpu_for("sm_90a"):
        pytest.skip("needs a Hopper GPU")
    in_one_pass = by_way(lambda way: way.tiles.cut.positions == 32 and not way.tiles.two_passes)
    with jit.as_gpu("sm_90"), hopper.use(True), in_one_pass:
        check_gradients(*operands(device, (2, 16, 5, 7), 24, 1, HALF))


@pytest.mark.parametrize(
    ("shape", "size", "dtype", "channels_last", "options"),
    [
        ((2, 8, 7, 9), 3, FLOAT, False, {"padding": (1, 0), "dilation": (2, 1), "residual": True}),
        ((2, 8, 7, 9), 3, FLOAT, False, {"padding": 1, "padding_mode": "reflect", "stride": 2}),
        ((1, 3, 12, 11), (4, 5), HALF, True, {"padding": 2, "stride": 2}),
    ],
)
def test_on_hopper_the_inputs_gradient_is_a_transposed_convolution(
    device, monkeypatch, fresh_plans, shape, size, dtype, channels_last, options
):
    if device == "cuda" and not jit.has_gpu_for("sm_90a"):
        pytest.skip("needs a Hopper GPU")
    monkeypatch.setenv("WARPWISE_ARCH", "sm_90")
    x, weight = operands(device, shape, 16, size, dtype, channels_last)
    with mock.patch.object(transposed, "input_gradient", wraps=transposed.input_gradient) as ours:
        check_gradients(x, weight, in_tf32=True, **options)
    ours.assert_called_once()


@pytest.mark.parametrize(
    ("size", "dtype", "channels_last", "options"),
    [
        (3, HALF, True, {"padding": 1, "stride": 2}),
        ((2, 3), FLOAT, False, {"padding": (3, 1), "stride": (3, 2), "dilation": (1, 3)}),
        ((1, 11), HALF, True, {"padding": (0, 5)}),  # too wide for our kernel
    ],
)
def test_depthwise_layers(device, size, dtype, channels_last, options):
    x, weight = operands(device, (2, 12, 10, 13), 12, size, dtype, channels_last, groups=12)
    check_gradients(x, weight, groups=12, **options)


@pytest.mark.parametrize("needed", [(True, True), (True, False), (False, True)])
def test_a_depthwise_layers_gradients_are_rounded_only_once(device, needed):
    x, weight = operands(device, (2, 4, 41, 50), 4, groups=4)
    grad, geometry = torch.randn_like(x), [[1, 1]] * 3
    got = depthwise_backward.gradients(grad, x, weight, *geometry, True, *needed)
    exact = leaves(in_float64(x, weight))
    expected = torch.autograd.grad(convolved(*exact, padding=1, groups=4), exact, grad.double())
    for ours, wanted in itertools.compress(zip(got, expected, strict=True), needed):
        assert_close(ours, wanted, Tolerance(terms=9 * x.numel() // wanted.numel()))


@pytest.mark.gpu
def test_a_depthwise_weights_gradient_stays_accurate_on_a_large_image():
    """With PyTorch's own gradient of the convolution, in float16, this benchmark case fails."""
    problem = conv_training(HALF, 1, 64, 64, 480, 640, groups=64)
    expected = problem.reference(*in_float64(*problem.inputs))
    assert not wrong_values(problem.contenders[OURS]()(*problem.inputs), expected, problem)


def test_the_backward_pass_is_two_launches_without_faults():
    x, weight = leaves(operands("cpu", (2, 3, 7, 9), 4, 3, FLOAT, False))
    y = conv_instance_norm(x, weight, padding=1)
    report = jit.trace(y.backward, torch.randn_like(y))
    assert not report.faults
    assert report.counts.launches == 2


def test_second_derivatives(device):
    def curvature(function, tensors):
        x, weight = leaves(tensors)
        (slope,) = torch.autograd.grad(function(x, weight).sin().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), weight)[0]

    tensors = operands(device, (2, 3, 7, 9), 4, 3, FLOAT, False)
    with tf32(False):
        got = curvature(lambda x, w: conv_instance_norm(x, w, padding=1, relu=False), tensors)
    expected = curvature(lambda x, w: formula(x, w, *[None] * 4, padding=1), in_float64(*tensors))
    assert_close(got, expected, Tolerance(terms=2 * 63 * 27, condition=10))


def test_an_empty_batch():
    x, weight, gamma = leaves([*operands("cpu", (0, 3, 7, 9), 4, 3, FLOAT, False), torch.ones(4)])
    conv_instance_norm(x, weight, None, gamma).sum().backward()
    assert torch.equal(gamma.grad, torch.zeros(4))
    assert not weight.grad.any()


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "channels_last"), [(HALF, True), (FLOAT, False)])
def test_large_layers(dtype, channels_last):
    check_gradients(*operands("cuda", (3, 40, 150, 201), 72, 3, dtype, channels_last), padding=1)
