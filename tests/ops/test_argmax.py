"""Argmax against PyTorch, ties and NaNs included."""

import pytest
import torch

from warpwise import ops


def check_argmax(x):
    assert torch.equal(ops.argmax(x).cpu(), x.cpu().float().argmax(dim=-1))


@pytest.mark.parametrize(
    ("size", "dtype"),
    [(1, torch.float32), (77, torch.bfloat16), (3001, torch.float32), (50_257, torch.float16)],
)
def test_argmax_of_rows_that_start_anywhere(device, size, dtype):
    x = (torch.randn(8, size) - 10).to(device, dtype)
    x[0] = x[0].round().clamp(max=-9)  # many ties
    x[1] = -torch.inf
    x[2, 0] = x[3, -1] = 5
    x[4, size // 2 :: 7] = torch.nan
    x[4, 0] = torch.inf
    x[5, size // 3], x[5, -1] = -0.0, 0.0
    check_argmax(x)


def test_argmax_of_any_views(device):
    logits = torch.randn(3, 4, 77).to(device, torch.bfloat16)
    for view in (logits[:, -1], logits[:, 1:3], logits[0, 1], logits[0].T):
        check_argmax(view)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 2**24 + 1), (64, 151_936), (70_000, 100)])
def test_large_argmax(shape, dtype):
    check_argmax(torch.randn(shape, device="cuda", dtype=dtype))
