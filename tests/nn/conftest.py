import warnings

import pytest
import torch

import warpwise as ww


@pytest.fixture
def kernels_only():
    """Our kernels run, on either device, and in full float32. A fallback is an error."""
    before = torch.backends.cudnn.conv.fp32_precision
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    with warnings.catch_warnings(), ww.emulated():
        warnings.simplefilter("error", ww.nn.FallbackWarning)
        yield
    torch.backends.cudnn.conv.fp32_precision = before
