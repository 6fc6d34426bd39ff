"""im2col only moves values, so it must equal PyTorch exactly."""

import pytest
import torch
import torch.nn.functional as F

from warpwise import jit, ops


def image(shape, device, dtype, layout):
    return torch.randn(shape).to(device, dtype).contiguous(memory_format=layout)


def check_im2col(x, size, stride, padding):
    y = ops.im2col(x, size, stride, padding)
    expected = F.unfold(x.float(), size, stride=stride, padding=padding)
    assert torch.equal(y.float(), expected)
    return y


@pytest.mark.parametrize(
    ("shape", "window", "dtype"),
    [
        ((2, 16, 9, 16), (3, 1, 1), torch.float16),
        ((2, 3, 10, 7), (3, 2, 2), torch.float32),
        ((1, 4, 9, 21), (2, 3, 0), torch.bfloat16),
        ((2, 48, 5, 16), (3, 2, 1), torch.float32),  # several groups of lanes to a pixel
        (
            (2, 24, 4, 7),
            (2, 1, 3),
            torch.bfloat16,
        ),  # an odd number of vectors in, and of pixels out
        ((1, 16, 6, 40), (2, 5, 0), torch.float16),  # a whole vector's span would not fit
    ],
)
def test_im2col(device, layout, shape, window, dtype):
    y = check_im2col(image(shape, device, dtype, layout), *window)
    assert y.is_contiguous()


def test_images_in_any_layout(device, layout, misaligned):
    x = image((2, 4, 6, 8), device, torch.float32, layout)
    for view in (misaligned(x), x[:, :, ::2], x[:1].expand(2, -1, -1, -1)):
        check_im2col(view, 3, 1, 1)


@pytest.mark.gpu
def test_large_images(dtype, layout):
    x = image((2, 64, 130, 256), "cuda", dtype, layout)
    check_im2col(x, 3, 1, 1)
    check_im2col(x[:, :3].contiguous(memory_format=layout), 16, 16, 0)


def test_im2col_reads_channels_last_in_place_and_in_whole_sectors():
    x = image((2, 64, 4, 16), "cpu", torch.float16, torch.channels_last)
    with jit.as_gpu("sm_80"):
        report = jit.trace(lambda x: ops.im2col(x, 3, padding=1), x)
    (launch,) = report.launches
    # 10 of the 3 x 4 rows of windows are inside the image, and a row's two spans share 2 pixels.
    assert launch.counts.load_sectors == x.nbytes // 32 * (10 / 4) * (18 / 16)
    assert launch.counts.store_sectors == report.result.nbytes // 32
