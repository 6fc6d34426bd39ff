"""The most that this GPU can move and compute, measured rather than looked up."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import torch

from warpwise.jit.target import real_gpu
from warpwise.jit.timer import queued_time


def floor_microseconds(bytes_moved: float, flops: float, dtype: torch.dtype) -> float:
    """No kernel that moves and computes this much can be much faster."""
    computing = flops / flops_per_second(dtype) if flops else 0.0
    return 1e6 * max(bytes_moved / bytes_per_second(), computing)


@functools.cache
def bytes_per_second() -> float:
    """A copy many times larger than the L2 cache, counting the bytes read and the bytes written."""
    size = max(2**27, 8 * real_gpu(torch.cuda.current_device()).l2_bytes)
    source = torch.rand(size // 4, device="cuda")
    return 2 * source.nbytes / _best_seconds(torch.Tensor.copy_, torch.empty_like(source), source)


@functools.cache
def flops_per_second(dtype: torch.dtype, tf32: bool = False) -> float:
    """A large matrix product in cuBLAS."""
    size = 4096
    a, b = torch.randn(2, size, size, device="cuda", dtype=dtype)
    with _matmul_precision("high" if tf32 else "highest"):
        return 2 * size**3 / _best_seconds(torch.matmul, a, b)


def _best_seconds(function: Callable[..., torch.Tensor], *tensors: torch.Tensor) -> float:
    """A ceiling is measured once and kept, so a moment's disturbance must not lower it."""
    return 1e-6 * min(queued_time(function, *tensors).low for _ in range(3))


@contextlib.contextmanager
def _matmul_precision(precision: str) -> Iterator[None]:
    previous = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(previous)
