"""Depthwise convolutions, and those from very few channels, against float64 PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from tests.ops.convolutions import (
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

from warpwise.measure.tolerance import assert_close
from warpwise.ops import conv_batch_norm, conv_instance_norm
from warpwise.ops.conv.choice import Gemm
from warpwise.ops.conv.depthwise import Depthwise


@pytest.mark.parametrize(("thread_steps", "launches"), [(1, 3), (2, 1)])
def test_depthwise_in_one_pass_or_two(device, launched, thread_steps, launches):
    x, weight = operands(device, (2, 20, 10, 23), 20, groups=20)
    x += torch.linspace(0, 4, 10).to(x)[:, None]  # the parts' means differ
    options = {"padding": 1, "groups": 20, "residual": torch.randn_like(x)}
    with by_way(lambda way: way == Depthwise(4, thread_steps, 64)):
        check_without_faults(x, weight, *vectors(weight), **options)
    assert len(launched) == launches


@pytest.mark.parametrize(
    ("channels", "options"),
    [(6, {"stride": (1, 2)}), (5, {"dilation": 2, "padding_mode": "reflect"})],
)
def test_depthwise_with_several_columns_to_a_thread(device, channels, options):
    x, weight = operands(device, (2, channels, 6, 11), channels, (2, 3), groups=channels)
    with by_way(lambda way: (way.rows, way.columns) == (4, 4)):
        check_without_faults(x, weight, *vectors(weight), padding=2, groups=channels, **options)


def test_depthwise_planes_with_every_option(device):
    x, weight = operands(device, (2, 5, 23, 9), 5, (2, 5), FLOAT, channels_last=False, groups=5)
    options = {"stride": (2, 3), "dilation": (41, 2), "padding": (22, 4), "padding_mode": "reflect"}
    with by_way(lambda way: isinstance(way, Depthwise)):
        check_without_faults(x.mT.contiguous().mT, weight, groups=5, relu=False, **options)


def test_depthwise_with_a_batch_norm(device):
    x, weight = operands(device, (2, 20, 6, 5), 20, groups=20)
    bias, mean, gamma, beta = vectors(weight, 4)
    tensors = x, weight, bias, mean, torch.rand_like(mean) + 0.5, gamma, beta
    got = conv_batch_norm(*tensors, padding=1, groups=20, residual=x)
    exact = in_float64(*tensors)
    expected = F.batch_norm(convolved(*exact[:3], padding=1, groups=20), *exact[3:]) + x
    assert_close(got, expected.relu(), tolerance_for(x, weight))


def test_a_nan_stays_in_its_own_plane(device):
    x, weight = operands(device, (2, 20, 6, 5), 20, groups=20)
    x[1, 3, 2, 2] = torch.nan
    y = conv_instance_norm(x, weight, padding=1, groups=20)
    assert torch.equal(y.isnan(), x.isnan().any(2, True).any(3, True).expand_as(y))


@pytest.mark.parametrize(
    ("size", "channels_last", "options"),
    [
        (7, True, {"stride": 2, "padding": 3}),
        ((2, 3), False, {"dilation": (1, 2), "stride": (1, 3), "padding": (0, 4)}),
        (3, True, {"padding": 2, "padding_mode": "reflect"}),
    ],
)
def test_unfolding(device, size, channels_last, options):
    x, weight = operands(device, (2, 3, 9, 11), 24, size, HALF)
    with by_way(lambda way: isinstance(way, Gemm) and way.unfolds):
        check(x, weight if channels_last else weight.contiguous(), *vectors(weight), **options)
