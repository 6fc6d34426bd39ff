"""SwiGLU, RoPE, modulation and gated residuals against float64."""

import pytest
import torch
import torch.nn.functional as F

from warpwise import ops
from warpwise.measure.tolerance import assert_close


def check_swiglu(gate, up):
    y = ops.swiglu(gate, up)
    assert_close(y, F.silu(gate.double()) * up.double())
    assert y.is_contiguous()


def check_rope(x, angles, table_dtype=torch.float32):
    """A rotation is a product of complex numbers."""
    cos, sin = angles.cos().to(x.device, table_dtype), angles.sin().to(x.device, table_dtype)
    pairs = torch.complex(x[..., 0::2].double(), x[..., 1::2].double())
    turned = pairs * torch.complex(cos.double(), sin.double()).unsqueeze(-3)
    y = ops.rope(x, cos, sin)
    assert_close(y, torch.view_as_real(turned).flatten(-2))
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


def test_rope_reads_heads_where_the_projection_left_them(device, dtype):
    qkv = torch.randn(2, 11, 3, 6, 24).to(device, dtype)
    check_rope(qkv[:, :, 1].transpose(1, 2), 6 * torch.rand(11, 12))


def test_rope_with_a_table_for_each_sequence(device):
    x = torch.randn(3, 2, 5, 6).to(device, torch.float16)
    check_rope(x, 6 * torch.rand(3, 5, 3), torch.float16)


def test_rope_of_any_views(device, misaligned):
    x, angles = torch.randn(2, 4, 5, 8).to(device), 6 * torch.rand(5, 4)
    check_rope(misaligned(x), angles)
    check_rope(x.mT.contiguous().mT, angles.T.contiguous().T)
    cos, sin = angles.cos().to(device), angles.sin().to(device)
    assert_close(ops.rope(x, misaligned(cos), sin), ops.rope(x, cos, sin))


def test_modulation_and_gated_residual(device, dtype):
    x, update = torch.randn(2, 2, 7, 24).to(device, dtype)
    shift, scale, gate = torch.randn(2, 1, 3 * 24).to(device, dtype).chunk(3, dim=-1)
    assert_close(ops.modulate(x, shift, scale), x.double() * (1 + scale.double()) + shift.double())
    assert_close(ops.gated_residual(x, gate, update), x.double() + gate.double() * update.double())


def test_modulation_keeps_the_layout_and_dtype_of_x(device, layout):
    x = torch.randn(2, 8, 3, 4).to(device, torch.float16).contiguous(memory_format=layout)
    shift, scale = torch.randn(2, 2, 8, 1, 1).to(device)
    y = ops.modulate(x, shift, scale)
    assert (y.dtype, y.stride()) == (x.dtype, x.stride())
    assert_close(y, x.double() * (1 + scale.double()) + shift.double())


@pytest.mark.gpu
def test_large_inputs(dtype):
    check_swiglu(*torch.randn(1001, 2 * 11_008, device="cuda", dtype=dtype).chunk(2, dim=-1))
    x = torch.randn(2, 1001, 30, 128, device="cuda", dtype=dtype)
    check_rope(x.transpose(1, 2), 6 * torch.rand(1001, 64))
    check_rope(torch.randn(700, 100, 1, 64, device="cuda", dtype=dtype), torch.rand(700, 1, 32))
