"""copy_rows, tokens_to_heads and heads_to_tokens: one kernel, which must equal PyTorch exactly."""

import random

import pytest
import torch

from warpwise import ops


def test_tokens_to_heads_and_back(device, dtype):
    keys = torch.randn(2, 13, 3 * 5 * 24).to(device, dtype).chunk(3, dim=-1)[1]
    heads = ops.tokens_to_heads(keys, 5)
    assert heads.is_contiguous()
    assert torch.equal(heads, keys.reshape(2, 13, 5, 24).transpose(1, 2))
    assert torch.equal(ops.heads_to_tokens(heads), keys)


def test_copy_rows_writes_its_view_and_nothing_else(device):
    cache = torch.randn(2, 3, 20, 16).to(device, torch.float16)
    new = torch.randn(2, 4, 3, 16).to(cache).transpose(1, 2)
    expected = cache.clone()
    expected[:, :, 7:11] = new
    ops.copy_rows(cache[:, :, 7:11], new)
    assert torch.equal(cache, expected)


@pytest.mark.parametrize("seed", range(6))
def test_copy_rows_between_random_views(device, seed):
    generator = random.Random(seed)
    shape = [generator.choice([1, 2, 3, 4, 8]) for _ in range(generator.randint(1, 4))]

    def view():
        order = generator.sample(range(len(shape)), len(shape))
        whole = torch.empty_permuted([size + 2 for size in shape], order, device=device).normal_()
        start = generator.randint(0, 2)
        return whole[tuple(slice(start, start + size) for size in shape)]

    destination, source = view(), view()
    ops.copy_rows(destination, source)
    assert torch.equal(destination, source)


def test_copy_rows_slides_a_window_over_itself(device):
    cache = torch.randn(600, 16).to(device)
    expected = cache[:-1].clone()
    ops.copy_rows(cache[1:], cache[:-1])
    assert torch.equal(cache[1:], expected)


def test_copy_rows_tells_autograd_that_a_saved_tensor_changed(device):
    saved = torch.randn(4, 16).to(device)
    total = (torch.ones_like(saved, requires_grad=True) * saved).sum()
    ops.copy_rows(saved, torch.zeros_like(saved))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()
