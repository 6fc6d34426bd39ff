"""An answer may be written as Numba's own documentation writes, but must compute in its kernel."""

import pytest

from warpwise.course import catalog
from warpwise.course.checker.check import check

pytestmark = pytest.mark.usefixtures("sample_course")

ANSWER = """
import numpy as np
import torch
from numba import cuda

TWO = cuda.to_device(np.array([2], np.float32))

@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def times(x, factor, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = factor[0] * x[i]

def launch(x, y):
    x, y = cuda.as_cuda_array(x), cuda.as_cuda_array(y)
    scratch = cuda.device_array_like(x)
    times.forall(x.size)(x, np.ones(1, np.float32), scratch)
    fetched = scratch.copy_to_host()
    times[(x.size + 31) // 32, 32, cuda.default_stream()](cuda.to_device(fetched), TWO, y)
    cuda.synchronize()
"""


def test_numbas_host_calls_pass():
    verdict = check(catalog.find("own_launch"), ANSWER, seed=1)
    assert verdict.passed, verdict


@pytest.mark.parametrize(
    "cheat",
    [
        "y.copy_to_device(2 * fetched)",
        "times[1, 1](2 * fetched, TWO, y)",
        "times[1, 1](torch.from_numpy(2 * fetched), TWO, y)",
    ],
)
def test_computing_on_the_host_does_not(cheat):
    text = ANSWER.replace("cuda.synchronize()", cheat)
    assert "your kernel has to do the computing" in str(check(catalog.find("own_launch"), text, 1))
