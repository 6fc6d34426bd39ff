"""What the clocks must survive. How fast anything is belongs to the benchmark."""

import gc

import pytest
import torch

from warpwise.jit.timer import graph_time


@pytest.mark.gpu
def test_the_collector_cannot_free_anything_during_a_capture():
    could_collect = []

    def negate(x):
        if torch.cuda.is_current_stream_capturing():
            could_collect.append(gc.isenabled())
        return -x

    graph_time(negate, torch.ones(2**24, device="cuda"))
    assert set(could_collect) == {False}
    assert gc.isenabled()
