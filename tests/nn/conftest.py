import warnings

import pytest
import torch

import warpwise as ww


@pytest.fixture
def kernels_only():
    """Our kernels run, on either device, and in full float32. A fallback is an error."""
    full_float32 = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    with warnings.catch_warnings(), ww.emulated(), full_float32:
        warnings.simplefilter("error", ww.nn.FallbackWarning)
        yield


@pytest.fixture
def inference():
    with torch.no_grad():
        yield
