import pytest
import torch

from warpwise.measure.flops import attention_flops


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("window", [0, 3, 8, 20])
def test_attention_counts_what_its_mask_shows(window, causal):
    visible = torch.ones(9, 9).tril(0 if causal else window).triu(-window).sum()
    assert attention_flops((2, 3, 9, 16), window, causal) == 4 * 2 * 3 * 16 * visible
