"""RoPE against float64."""

import pytest
import torch

from warpwise import ops
from warpwise.measure.tolerance import assert_close


def check_rope(x, angles, table_dtype=torch.float32):
    """A rotation is a product of complex numbers."""
    cos, sin = angles.cos().to(x.device, table_dtype), angles.sin().to(x.device, table_dtype)
    pairs = torch.complex(x[..., 0::2].double(), x[..., 1::2].double())
    turned = pairs * torch.complex(cos.double(), sin.double()).unsqueeze(-3)
    y = ops.rope(x, cos, sin)
    assert_close(y, torch.view_as_real(turned).flatten(-2))
    assert y.is_contiguous()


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


@pytest.mark.gpu
def test_large_inputs(dtype):
    x = torch.randn(2, 1001, 30, 128, device="cuda", dtype=dtype)
    check_rope(x.transpose(1, 2), 6 * torch.rand(1001, 64))
    check_rope(torch.randn(700, 100, 1, 64, device="cuda", dtype=dtype), torch.rand(700, 1, 32))
