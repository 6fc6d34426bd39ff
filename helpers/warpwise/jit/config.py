"""A launch's grid, block and shared memory, checked against a GPU's limits."""

import math
import numbers
from typing import Any, NamedTuple

from warpwise.jit.gpus import Gpu
from warpwise.jit.ptx import Resources

Dim3 = tuple[int, int, int]

MAX_THREADS = 1024
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
SHARED_BYTES_WITHOUT_OPT_IN = 48 * 1024


class Config(NamedTuple):
    grid: Dim3
    block: Dim3
    shared_bytes: int  # dynamic: on top of the arrays that the kernel declares with a size
    cooperative: bool
    stream: Any = None  # only a Numba kernel can name one; None is torch's current stream

    @property
    def threads(self) -> int:
        return math.prod(self.block)


def parse(subscript: Any, cooperative: bool) -> Config:
    """Read what stands between the brackets of `kernel[...]`."""
    if not isinstance(subscript, tuple) or len(subscript) not in (2, 3):
        raise TypeError(
            "launch a kernel as kernel[grid, block] or kernel[grid, block, shared_bytes]"
        )
    shared_bytes = subscript[2] if len(subscript) == 3 else 0
    if type(shared_bytes) is not int and not isinstance(shared_bytes, numbers.Integral):
        raise TypeError(f"shared_bytes must be a whole number, not {shared_bytes!r}")
    if int(shared_bytes) < 0:
        raise ValueError(f"shared_bytes must be 0 or more, not {shared_bytes}")
    grid = _dim3("grid", subscript[0], MAX_GRID)
    block = _dim3("block", subscript[1], MAX_BLOCK)
    if math.prod(block) > MAX_THREADS:
        raise ValueError(
            f"block {block} has {math.prod(block)} threads; the limit is {MAX_THREADS}"
        )
    return Config(grid, block, int(shared_bytes), cooperative)


def parse_with_stream(subscript: Any, cooperative: bool) -> Config:
    """Also read Numba's `kernel[grid, block, stream]` and `[grid, block, stream, shared_bytes]`."""
    if not isinstance(subscript, tuple) or len(subscript) not in (3, 4):
        return parse(subscript, cooperative)
    grid, block, stream, *shared_bytes = subscript
    if isinstance(stream, numbers.Number) and not shared_bytes:
        return parse(subscript, cooperative)
    if stream and not (hasattr(stream, "__cuda_stream__") or hasattr(stream, "cuda_stream")):
        raise TypeError(
            "in kernel[grid, block, stream, shared_bytes], the stream must be a cuda.stream() "
            f"or 0, not {stream!r}"
        )
    return parse((grid, block, *shared_bytes), cooperative)._replace(stream=stream or None)


def _dim3(name: str, value: Any, limits: Dim3) -> Dim3:
    if type(value) is int and 1 <= value <= limits[0]:
        return value, 1, 1
    sizes = value if isinstance(value, tuple | list) else (value,)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{name} must have one to three sizes, not {len(sizes)}")
    for axis, size, limit in zip("xyz", sizes, limits, strict=False):
        if type(size) is not int and not isinstance(size, numbers.Integral):
            advice = "; divide with //" if isinstance(size, float) else ""
            raise TypeError(f"{name}.{axis} must be a whole number, not {size!r}{advice}")
        if not 1 <= int(size) <= limit:
            advice = "; if it is a quotient, round it up" if (name, size) == ("grid", 0) else ""
            raise ValueError(f"{name}.{axis} must be from 1 to {limit}, not {size}{advice}")
    x, y, z, *_ = *map(int, sizes), 1, 1
    return x, y, z


def resident_blocks(config: Config, used: Resources, gpu: Gpu) -> int:
    shared_bytes = used.shared_bytes + config.shared_bytes
    return gpu.resident_blocks(config.threads, used.registers, shared_bytes)


def check_fits(config: Config, name: str, used: Resources, max_threads: int, gpu: Gpu) -> None:
    """Refuse what the GPU would refuse, but say why."""
    shared_bytes = used.shared_bytes + config.shared_bytes
    if shared_bytes > gpu.shared_bytes_per_block:
        raise ValueError(
            f"{name} needs {shared_bytes} bytes of shared memory per block; "
            f"the limit on the {gpu.name} is {gpu.shared_bytes_per_block}"
        )
    if config.threads > max_threads:
        raise ValueError(
            f"{name}'s launch bounds allow {max_threads} threads per block, not {config.threads}"
        )
    resident = resident_blocks(config, used, gpu) * gpu.multiprocessors
    if resident == 0:
        raise ValueError(
            f"{name} uses {used.registers} registers per thread, too many for a block of "
            f"{config.threads} threads; use a smaller block, or __launch_bounds__"
        )
    if config.cooperative and math.prod(config.grid) > resident:
        raise ValueError(
            f"a cooperative launch needs all {math.prod(config.grid)} blocks of {name} resident "
            f"at once; the limit on the {gpu.name} is {resident}"
        )
