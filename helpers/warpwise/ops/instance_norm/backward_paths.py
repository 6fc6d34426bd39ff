"""The ways to run instance norm's backward pass, and which one suits a problem."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit.rounding import ceil_div, next_power_of_two, round_up
from warpwise.ops.common.limits import GOOD_THREADS, LANES_BLOCK_THREADS, MAX_THREADS, WARP
from warpwise.ops.instance_norm.paths import Affine, Problem

# Half of what the forward pass holds, since each value of x comes with one of grad.
MAX_VALUES_PER_THREAD = 16
JOINT_MOMENTS_FLOATS = 5

# run(x, grad, weight, x_grad, shares, eps)
Run = Callable[[Tensor, Tensor, Affine, Tensor, Tensor, float], None]


@dataclass(frozen=True)
class ByLanes:
    """A few lanes of a warp hold each plane."""

    lanes: int
    vectors: int

    def prepare(self, problem: Problem) -> Run:
        kernel = problem.kernel(
            "backward_resident.cu", "backward_by_lanes", self.vectors, self.lanes
        )
        blocks = ceil_div(problem.planes * self.lanes, LANES_BLOCK_THREADS)
        return _one_launch(kernel[blocks, LANES_BLOCK_THREADS], problem, problem.planes)


@dataclass(frozen=True)
class ByBlock:
    """A block holds each plane."""

    threads: int
    vectors: int

    def prepare(self, problem: Problem) -> Run:
        kernel = problem.kernel("backward_resident.cu", "backward_by_block", self.vectors)
        return _one_launch(kernel[problem.planes, self.threads], problem)


@dataclass(frozen=True)
class Split:
    """Many blocks share each plane: one launch measures it, and a second writes its gradient."""

    threads: int
    vectors: int

    def prepare(self, problem: Problem) -> Run:
        chunks = ceil_div(problem.size, self.threads * self.vectors * problem.width)
        parts = min(chunks, self.threads)  # so that a thread has at most one partial to merge
        first = problem.measuring_kernel("backward_split.cu", "measure_pairs", self.vectors)
        second = problem.kernel("backward_split.cu", "backward_by_chunk", self.vectors)
        measure = first[problem.planes * parts, self.threads].unchecked
        finish = second[problem.planes * chunks, self.threads].unchecked
        channels, size = problem.channels, problem.size
        partial_floats = problem.planes * parts * JOINT_MOMENTS_FLOATS

        def run(
            x: Tensor, grad: Tensor, weight: Affine, x_grad: Tensor, shares: Tensor, eps: float
        ) -> None:
            partials = x.new_empty(partial_floats, dtype=torch.float32)
            measure(x, grad, partials, size, parts, chunks)
            finish(x, grad, weight, x_grad, shares, channels, size, eps, partials, parts, chunks)

        return run


def choose_path(problem: Problem) -> ByLanes | ByBlock | Split:
    """The fewest threads whose registers hold a plane. The rules are the same on every GPU."""
    plane_vectors = ceil_div(problem.size, problem.width)
    max_vectors = MAX_VALUES_PER_THREAD // problem.width
    if plane_vectors <= 2 * WARP:
        lanes = next_power_of_two(max(ceil_div(plane_vectors, 2), 2 * problem.width))
        return ByLanes(lanes, ceil_div(plane_vectors, lanes))
    if plane_vectors <= max_vectors * MAX_THREADS:
        vectors = min(max_vectors, next_power_of_two(max(ceil_div(plane_vectors, GOOD_THREADS), 2)))
        return ByBlock(round_up(ceil_div(plane_vectors, vectors), WARP), vectors)
    return Split(GOOD_THREADS, max_vectors)


def _one_launch(launch: jit.Launch, problem: Problem, *extra: int) -> Run:
    backward, channels, size = launch.unchecked, problem.channels, problem.size

    def run(
        x: Tensor, grad: Tensor, weight: Affine, x_grad: Tensor, shares: Tensor, eps: float
    ) -> None:
        backward(x, grad, weight, x_grad, shares, channels, size, eps, *extra)

    return run
