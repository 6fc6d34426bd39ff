"""A looped row finds its maximum and its sum of exponentials in one pass."""

import math

import pytest
import torch
import torch.nn.functional as F

from warpwise import jit
from warpwise.fusion import fuse
from warpwise.measure.tolerance import Tolerance, assert_close

WIDTH = 2051  # odd, so it loops: over vectors, and single elements at either end


def hard_rows():
    x = 3 * torch.randn(10, WIDTH)
    x[1] = torch.linspace(-200, 200, WIDTH)  # the maximum grows at every step
    x[2, :-1] = -math.inf
    x[3, 1::2] = -math.inf
    x[4] = -math.inf
    x[5] = torch.finfo(torch.bfloat16).min
    x[6, [7, 8, 1999]] = math.inf
    x[7, 1000] = math.nan
    x[8] -= 1e4
    return x


def all_three(x):
    return x.softmax(-1), x.log_softmax(-1), x.logsumexp(-1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_masked_infinite_and_rising_rows_behave_as_in_pytorch(device, dtype):
    x, fused = hard_rows().to(device, dtype), fuse(all_three)
    source = fused.source(x)
    assert source.count("OnlineSum") == 2 and source.count("for (Index column") == 2
    for got, expected in zip(fused(x), all_three(x.double()), strict=True):
        is_nan = expected.isnan()
        assert torch.equal(got.isnan(), is_nan)
        got, expected = got.masked_fill(is_nan, 0), expected.masked_fill(is_nan, 0)
        for row, wanted in zip(got, expected, strict=True):  # each by its own typical size
            assert_close(row, wanted, Tolerance(terms=WIDTH))


def test_cross_entropy_reads_its_logits_once():
    logits = torch.empty(520, 128256, device="meta")
    target = torch.empty(520, dtype=torch.long, device="meta")
    with jit.as_gpu("sm_90"):
        source = fuse(lambda x, y: F.cross_entropy(x, y)).source(logits, target)
    assert source.count("load_pack<WIDTH>(x_ptr") == 1


def test_a_sum_below_another_tensors_maximum_waits_for_it():
    def below_other(x, y):
        return (x - y.amax(-1, keepdim=True)).exp().sum(-1)

    assert "OnlineSum" not in fuse(below_other).source(*torch.randn(2, 4, WIDTH))
