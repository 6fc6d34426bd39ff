"""SwiGLU against float64."""

import pytest
import torch
import torch.nn.functional as F

from warpwise import ops
from warpwise.measure.tolerance import assert_close


def check_swiglu(gate, up):
    y = ops.swiglu(gate, up)
    assert_close(y, F.silu(gate.double()) * up.double())
    assert y.is_contiguous()


def test_swiglu_of_a_projections_halves(device, dtype):
    check_swiglu(*(3 * torch.randn(3, 21, 2 * 88)).to(device, dtype).chunk(2, dim=-1))


def test_swiglu_of_any_views(device, misaligned):
    x = torch.randn(9, 14).to(device)
    check_swiglu(x[:, 0::2], x[:, 1::2])
    check_swiglu(misaligned(x), x[:1].expand(9, 14))


def test_swiglu_does_not_overflow(device):
    gate = torch.tensor([-1e30, -200, -88, 88, 200, 1e30]).to(device)
    y = ops.swiglu(gate, torch.ones_like(gate))
    assert y[:3].abs().max() < 1e-30
    assert torch.equal(y[3:], gate[3:])


@pytest.mark.gpu
def test_large_inputs(dtype):
    check_swiglu(*torch.randn(1001, 2 * 11_008, device="cuda", dtype=dtype).chunk(2, dim=-1))
