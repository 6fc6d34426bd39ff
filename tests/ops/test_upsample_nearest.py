"""Upsampling only moves values, so it must equal PyTorch exactly."""

import pytest
import torch

from warpwise import ops


def image(shape, device, dtype, layout):
    return torch.randn(shape).to(device, dtype).contiguous(memory_format=layout)


def check_upsample(x, scale):
    y = ops.upsample_nearest(x, scale)
    assert torch.equal(y, x.repeat_interleave(scale, 2).repeat_interleave(scale, 3))
    return y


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


def test_images_in_any_layout(device, layout, misaligned):
    x = image((2, 4, 6, 8), device, torch.float32, layout)
    for view in (misaligned(x), x[:, :, ::2], x[:1].expand(2, -1, -1, -1)):
        check_upsample(view, 2)


@pytest.mark.gpu
def test_large_images(dtype, layout):
    x = image((2, 64, 130, 256), "cuda", dtype, layout)
    check_upsample(x, 2)
