import pytest
import torch


@pytest.fixture(params=[torch.float32, torch.float16, torch.bfloat16], ids=["fp32", "fp16", "bf16"])
def dtype(request):
    return request.param


@pytest.fixture(params=[torch.contiguous_format, torch.channels_last], ids=["nchw", "nhwc"])
def layout(request):
    return request.param


@pytest.fixture
def misaligned():
    """Gives a copy with the same strides, which starts one element into its storage."""

    def copy(x):
        return x.new_empty(x.numel() + 1).as_strided(x.shape, x.stride(), 1).copy_(x)

    return copy
