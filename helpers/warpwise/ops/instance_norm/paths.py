"""A norm's problem, and the ways in which threads can share its planes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.limits import LANES_BLOCK_THREADS, VECTOR_BYTES, WARP


@dataclass(frozen=True)
class Problem:
    batch: int
    channels: int
    size: int  # values in a plane
    dtype: torch.dtype = torch.float32
    affine_dtype: torch.dtype = torch.float32
    channels_last: bool = False
    alignment: int = VECTOR_BYTES  # the largest power of two, up to 16, that divides x's address

    @property
    def planes(self) -> int:
        return self.batch * self.channels

    @property
    def nbytes(self) -> int:
        return self.planes * self.size * self.dtype.itemsize

    @property
    def width(self) -> int:
        """The most values in a vector."""
        return self.alignment // self.dtype.itemsize

    def measuring_kernel(self, file: str, name: str, *constants: int) -> jit.Kernel:
        """The instance name<T, WIDTH, constants...>."""
        return jit.course_kernel(f"instance_norm/{file}", name, self.dtype, self.width, *constants)

    def kernel(self, file: str, name: str, *constants: int) -> jit.Kernel:
        """The instance name<T, P, WIDTH, constants...>."""
        types = self.dtype, self.affine_dtype
        return jit.course_kernel(f"instance_norm/{file}", name, *types, self.width, *constants)


@dataclass(frozen=True)
class ByLanes:
    """A few lanes of a warp hold each plane."""

    lanes: int
    vectors: int
    width: int = 0  # of a vector, if not the widest

    def grid_and_block(self, planes: int) -> tuple[int, int]:
        return ceil_div(planes * self.lanes, LANES_BLOCK_THREADS), LANES_BLOCK_THREADS


@dataclass(frozen=True)
class ByBlock:
    """A block holds each plane."""

    threads: int
    vectors: int


@dataclass(frozen=True)
class ByCluster:
    """A cluster of blocks holds each plane."""

    blocks: int
    threads: int
    vectors: int


@dataclass(frozen=True)
class Split:
    """Many blocks share each plane: one launch measures it, and a second writes the result."""

    threads: int
    vectors: int

    def parts_and_chunks(self, problem: Problem) -> tuple[int, int]:
        """A plane's blocks in each launch. No thread gets more than one partial to merge."""
        chunks = ceil_div(problem.size, self.threads * self.vectors * problem.width)
        return min(chunks, self.threads), chunks


@dataclass(frozen=True)
class Staged:
    """The shared memory of a block or a cluster holds each plane."""

    blocks: int
    threads: int

    def shared_bytes(self, problem: Problem) -> int:
        vectors = problem.size * problem.dtype.itemsize // VECTOR_BYTES
        return ceil_div(vectors, self.blocks * self.threads) * self.threads * VECTOR_BYTES


@dataclass(frozen=True)
class Together(Staged):
    """The same, in blocks that wait for each other, `planes_at_once` planes at a time."""

    planes_at_once: int


@dataclass(frozen=True)
class ResidentSlab:
    """Channels-last: a block or a cluster holds `columns` vectors of channels at every pixel."""

    width: int
    columns: int
    warps: int  # in a block
    blocks: int

    @property
    def slab(self) -> int:
        return self.columns * self.width

    def vectors(self, pixels: int) -> int:
        """Of each thread."""
        return ceil_div(pixels * self.columns, self.blocks * self.warps * WARP)


@dataclass(frozen=True)
class Tiles:
    """Channels-last: `parts` blocks share `slab` channels of an image, in vectors of `width`."""

    width: int
    slab: int
    threads: int
    parts: int
    copies: int = 1  # of each channel, in the folded row that is cut into slabs; only in ByTile


@dataclass(frozen=True)
class BySlab(Tiles):
    """In one launch: the parts are one block, or a cluster."""


@dataclass(frozen=True)
class ByTile(Tiles):
    """In two launches."""


Path = ByLanes | ByBlock | ByCluster | Staged | Split | ResidentSlab | BySlab | ByTile
BackwardPath = ByLanes | ByBlock | Split | ByTile


def empty_moments(plan: Plan, count: int) -> Tensor:
    """Room for `count` Moments of three floats each."""
    return plan.empty((3 * count,), torch.float32)
