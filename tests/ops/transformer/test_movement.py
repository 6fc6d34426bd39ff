"""The operators that only move or pick values, and so must equal PyTorch exactly."""

import random
import struct

import pytest
import torch
import torch.nn.functional as F

from warpwise import ops
from warpwise.ops.common.offsets import MAX_STEPS, divisor


def image(shape, device, dtype, layout):
    return torch.randn(shape).to(device, dtype).contiguous(memory_format=layout)


def check_upsample(x, scale):
    y = ops.upsample_nearest(x, scale)
    assert torch.equal(y, x.repeat_interleave(scale, 2).repeat_interleave(scale, 3))
    return y


def check_im2col(x, size, stride, padding):
    y = ops.im2col(x, size, stride, padding)
    expected = F.unfold(x.float(), size, stride=stride, padding=padding)
    assert torch.equal(y.float(), expected)
    return y


def check_argmax(x):
    assert torch.equal(ops.argmax(x).cpu(), x.cpu().float().argmax(dim=-1))


def test_a_divisor_is_exact_up_to_its_limit():
    generator = random.Random(0)
    values = [*range(1, 70), *(generator.randint(1, 2**bits - 1) for bits in range(2, 32))]
    for value in [*values, 2**30, 2**30 + 1, MAX_STEPS]:
        _, multiplier, shift = struct.unpack("<3I", divisor(value))
        last = MAX_STEPS // value * value
        for i in (0, value - 1, value, last - 1, last, MAX_STEPS):
            assert ((i * multiplier >> 32) + i) % 2**32 >> shift == i // value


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


@pytest.mark.parametrize(
    ("shape", "scale", "dtype"),
    [
        ((2, 16, 9, 20), 2, torch.float16),
        ((2, 3, 5, 7), 2, torch.float32),
        ((1, 4, 5, 8), 3, torch.bfloat16),
        ((1, 4, 1, 3), 1, torch.float32),
    ],
)
def test_upsample(device, layout, shape, scale, dtype):
    y = check_upsample(image(shape, device, dtype, layout), scale)
    assert y.is_contiguous(memory_format=layout)


@pytest.mark.parametrize(
    ("shape", "window", "dtype"),
    [
        ((2, 16, 9, 16), (3, 1, 1), torch.float16),
        ((2, 3, 10, 7), (3, 2, 2), torch.float32),
        ((1, 4, 9, 21), (2, 3, 0), torch.bfloat16),
    ],
)
def test_im2col(device, layout, shape, window, dtype):
    y = check_im2col(image(shape, device, dtype, layout), *window)
    assert y.is_contiguous()


def test_images_in_any_layout(device, layout, misaligned):
    x = image((2, 4, 6, 8), device, torch.float32, layout)
    for view in (misaligned(x), x[:, :, ::2], x[:1].expand(2, -1, -1, -1)):
        check_upsample(view, 2)
        check_im2col(view, 3, 1, 1)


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
def test_large_images(dtype, layout):
    x = image((2, 64, 130, 256), "cuda", dtype, layout)
    check_upsample(x, 2)
    check_im2col(x, 3, 1, 1)
    check_im2col(x[:, :3].contiguous(memory_format=layout), 16, 16, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 2**24 + 1), (64, 151_936), (70_000, 100)])
def test_large_argmax(shape, dtype):
    check_argmax(torch.randn(shape, device="cuda", dtype=dtype))


@pytest.mark.gpu
def test_the_last_row_past_two_billion_elements():
    if torch.cuda.mem_get_info()[0] < 12 * 2**30:
        pytest.skip("needs 12 GB of free memory")
    x = torch.zeros(1, 2**19 + 8, 4096, device="cuda", dtype=torch.float16)
    last = x[:, -1:].normal_()
    assert torch.equal(ops.tokens_to_heads(x, 32)[0, :, -1], last.view(32, 128))
    assert ops.argmax(x)[0, -1] == last.argmax()
    assert torch.equal(ops.rms_norm(x)[:, -1:], ops.rms_norm(last))
    assert torch.equal(ops.swiglu(x, x)[:, -1:], ops.swiglu(last, last))
