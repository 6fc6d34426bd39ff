"""The index arithmetic that the transformer kernels share, at its limits."""

import random
import struct

import pytest
import torch

from warpwise import ops
from warpwise.ops.common.offsets import MAX_STEPS, fast_divmod


def test_a_divisor_is_exact_up_to_its_limit():
    generator = random.Random(0)
    values = [*range(1, 70), *(generator.randint(1, 2**bits - 1) for bits in range(2, 32))]
    for value in [*values, 2**30, 2**30 + 1, MAX_STEPS]:
        _, multiplier, shift = struct.unpack("<3I", fast_divmod(value))
        last = MAX_STEPS // value * value
        for i in (0, value - 1, value, last - 1, last, MAX_STEPS):
            assert ((i * multiplier >> 32) + i) % 2**32 >> shift == i // value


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
