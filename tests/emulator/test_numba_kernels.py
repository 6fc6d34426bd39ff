"""Numba's PTX gets the same values and the same findings as NVRTC's."""

import inspect

import pytest
import torch
from numba import cuda, float32

import warpwise as ww

TILE = 8


@cuda.jit
def transpose(x, y):
    tile = cuda.shared.array((TILE, 9), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE
    if top + ty < x.shape[0] and left + tx < x.shape[1]:
        tile[ty, tx] = x[top + ty, left + tx]
    cuda.syncthreads()
    if left + ty < y.shape[0] and top + tx < y.shape[1]:
        y[left + ty, top + tx] = tile[tx, ty]


@cuda.jit
def unguarded(x, y):
    y[cuda.threadIdx.x + 1] = 1  # here


@cuda.jit
def small_tile(x, y):
    tile = cuda.shared.array((4, TILE), float32)
    t = cuda.threadIdx.x
    tile[t // TILE, t % TILE] = x[t]  # here
    cuda.syncthreads()
    y[t] = tile[0, t % TILE]


@cuda.jit
def no_barrier(x, y):
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    tile[t] = x[t]  # here
    y[t] = tile[63 - t]  # here


@cuda.jit
def guarded_barrier(x, y):
    t = cuda.threadIdx.x
    if t < 40:
        x[t] = 1
        cuda.syncthreads()  # here
    y[t] = 2  # here


@cuda.jit
def unwritten(x, y):
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    if t < 40:
        tile[t] = x[t]
    cuda.syncthreads()
    y[t] = tile[63 - t]  # here


@cuda.jit
def endless(x, y):
    while cuda.atomic.add(y, 0, 0) == 0:  # here
        pass


@cuda.jit
def promoted(x, y):
    y[cuda.threadIdx.x] = x[cuda.threadIdx.x] * 0.3  # here


def test_a_correct_kernel_is_clean():
    x, y = torch.randn(13, 21), torch.empty(21, 13)
    report = ww.wrap(transpose)[(3, 2), (TILE, TILE)].trace(x, y, record=True)
    assert not report.faults and not report.warnings and torch.equal(y, x.T)
    assert report.accesses.arrays["tile"].shape == (TILE, 9)


@pytest.mark.parametrize(
    ("kernel", "kind", "phrase"),
    [
        (unguarded, "out-of-bounds", "y[64]"),
        (small_tile, "out-of-bounds", "tile[4, 0]"),
        (no_barrier, "race", "cuda.syncthreads()"),
        (guarded_barrier, "divergent-barrier", "thread 40"),
        (unwritten, "uninitialized", "tile[63]"),
        (endless, "no-progress", "cuda.atomic.add"),
        (promoted, "float64", "float32(0.5)"),
    ],
)
def test_a_finding(monkeypatch, kernel, kind, phrase):
    monkeypatch.setenv("WARPWISE_MAX_STEPS", "2000")
    lines, first = inspect.getsourcelines(kernel.py_func)
    marked = tuple(first + i for i, line in enumerate(lines) if line.endswith("# here\n"))
    report = ww.wrap(kernel)[1, 64].trace(torch.randn(64), torch.zeros(64))
    (finding,) = report.faults + report.warnings
    assert (finding.kind, finding.lines) == (kind, marked)
    assert phrase in str(finding)
