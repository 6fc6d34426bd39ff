"""Modulation against float64."""

import torch

from warpwise import ops
from warpwise.measure.tolerance import assert_close


def test_shift_and_scale_broadcast(device, dtype):
    x = torch.randn(2, 7, 24).to(device, dtype)
    shift, scale, _ = torch.randn(2, 1, 3 * 24).to(device, dtype).chunk(3, dim=-1)
    assert_close(ops.modulate(x, shift, scale), x.double() * (1 + scale.double()) + shift.double())


def test_modulation_keeps_the_layout_and_dtype_of_x(device, layout):
    x = torch.randn(2, 8, 3, 4).to(device, torch.float16).contiguous(memory_format=layout)
    shift, scale = torch.randn(2, 2, 8, 1, 1).to(device)
    y = ops.modulate(x, shift, scale)
    assert (y.dtype, y.stride()) == (x.dtype, x.stride())
    assert_close(y, x.double() * (1 + scale.double()) + shift.double())
