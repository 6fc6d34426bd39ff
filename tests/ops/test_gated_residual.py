"""The gated residual against float64."""

import torch

from warpwise import ops
from warpwise.measure.tolerance import assert_close


def test_the_gate_broadcasts(device, dtype):
    x, update = torch.randn(2, 2, 7, 24).to(device, dtype)
    gate = torch.randn(2, 1, 3 * 24).to(device, dtype).chunk(3, dim=-1)[2]
    assert_close(ops.gated_residual(x, gate, update), x.double() + gate.double() * update.double())
