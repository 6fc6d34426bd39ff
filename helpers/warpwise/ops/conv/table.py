"""Shares a tensor among the blocks of a kernel that mostly moves bytes (kernels/conv/table.cuh)."""

import math
from ctypes import c_int
from dataclasses import dataclass, replace
from typing import Any

from warpwise import jit
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.conv.layer import Layer

THREADS = 256
_Table = jit.struct(
    sizes=c_int * 2, shape=c_int * 2, blocks=c_int * 2, steps=c_int * 2, subwarp=c_int
)


@dataclass(frozen=True)
class Table:
    layer: Layer
    width: int  # of a vector
    lines: int
    lanes: int
    steps: int
    part_steps: int

    @property
    def slabs(self) -> int:
        return ceil_div(_lines_in_image(self.layer, self.width), self.lines)

    @property
    def parts(self) -> int:
        return ceil_div(self.steps, self.part_steps)

    @property
    def blocks(self) -> int:
        return self.layer.images * self.parts * self.slabs

    @property
    def struct(self) -> Any:
        channels = self.lines * (self.width if self.layer.channels_last else 1)
        return _Table(
            (self.layer.out_shape[1], self.layer.out_pixels),
            (self.lines, self.lanes),
            (self.slabs, self.parts),
            (self.steps, self.part_steps),
            min(1 << max(THREADS // channels, 1).bit_length() - 1, 32),
        )

    def in_blocks(self, most: int) -> "Table":
        """With as many parts as fit in so many blocks. One more would make a wave of its own."""
        parts = max(most // (self.layer.images * self.slabs), 1)
        return replace(self, part_steps=round_up(ceil_div(self.steps, parts), self.lanes))

    def kernel(self, file: str, name: str, has_residual: bool, **defines: int) -> jit.Kernel:
        return jit.course_kernel(
            f"conv/{file}",
            name,
            ELEMENT=self.layer.dtype,
            AFFINE=self.layer.affine_dtype,
            CHANNELS_LAST=self.layer.channels_last,
            RUN=self.width,
            HAS_RESIDUAL=has_residual,
            **defines,
        )


def widest_vector(layer: Layer, most: int) -> int:
    """The most values that divide the output's contiguous dimension, and fit in 16 bytes."""
    length = layer.out_shape[1] if layer.channels_last else layer.out_pixels
    return math.gcd(length, most, layer.chunk_values)


def share_out(layer: Layer, width: int, steps: int, thread_steps: int, slab_bytes: int) -> Table:
    """Each thread gets about `thread_steps`. A slab has up to `slab_bytes` of an NHWC pixel."""
    in_image = _lines_in_image(layer, width)
    if layer.channels_last:
        most_lines = min(max(slab_bytes // (width * layer.dtype.itemsize), 1), THREADS)
    else:  # as many planes as it takes to occupy the block, but a whole warp for most of them
        fewest_lanes = max(ceil_div(steps, thread_steps), min(steps, 32))
        most_lines = THREADS // min(1 << (fewest_lanes - 1).bit_length(), THREADS)
    lines = ceil_div(in_image, ceil_div(in_image, most_lines))
    lanes = THREADS // (lines if layer.channels_last else most_lines)
    parts = ceil_div(steps, lanes * thread_steps)
    return Table(layer, width, lines, lanes, steps, round_up(ceil_div(steps, parts), lanes))


def by_vectors(layer: Layer, thread_steps: int, slab_bytes: int) -> Table:
    """A step is one vector."""
    width = widest_vector(layer, 8)
    steps = layer.out_pixels // (1 if layer.channels_last else width)
    # Narrow vectors are loaded eight at a time.
    fewest = 8 if width * layer.dtype.itemsize < 8 else 4
    return share_out(layer, width, steps, round_up(max(thread_steps, 1), fewest), slab_bytes)


def _lines_in_image(layer: Layer, width: int) -> int:
    return layer.out_shape[1] // (width if layer.channels_last else 1)
