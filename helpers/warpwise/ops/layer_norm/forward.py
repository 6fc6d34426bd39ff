"""The launch of LayerNorm and RMSNorm, by kernels/transformer/layer_norm.cu."""

import math

from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div, next_power_of_two, round_up
from warpwise.ops.common.layouts import affine_pair, with_dense_rows
from warpwise.ops.common.limits import (
    GOOD_THREADS,
    MAX_THREADS,
    SECTOR_BYTES,
    VECTOR_BYTES,
    WARP,
)
from warpwise.ops.common.offsets import (
    alignment_of,
    check_steps,
    fast_divmod,
    offsets_of,
    vector_width,
)
from warpwise.ops.instance_norm.choice import MAX_VALUES_PER_THREAD
from warpwise.ops.instance_norm.paths import ByBlock, ByLanes

_FILE = "transformer/layer_norm.cu"
_FEW_VECTORS = 2048  # for each SM


@jit.planned
def normalize_rows(
    plan: Plan, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centred: bool
) -> Tensor:
    y = plan.empty(x.shape, x.dtype)
    if y.numel() == 0:
        return y
    x = with_dense_rows(plan, x)
    weight, bias, affine_dtype = affine_pair(plan, x, weight, bias)
    first = bias if weight is None else weight
    heads = 1 if first is None else first.numel() // x.shape[-1]

    rows, size = check_steps(math.prod(x.shape[:-1]), "rows"), x.shape[-1]
    width = row_width(x, [], [weight, bias])
    in_x = offsets_of(x.shape[:-1], x.stride()[:-1])
    is_small = rows * size // width <= _FEW_VECTORS * plan.gpu.multiprocessors
    path = choose_path(size, width, x.itemsize, thinly=is_small and centred and width == 8)
    parameters = x.dtype, affine_dtype, width, path.vectors, centred, len(in_x.sizes)
    arguments = x, y, weight, bias, eps, size, in_x, fast_divmod(heads)
    if isinstance(path, ByLanes):
        kernel = jit.course_kernel(_FILE, "rows_by_lanes", *parameters, path.lanes)
        plan.launch(kernel[path.grid_and_block(rows)], *arguments, rows)
    else:
        fits = size <= path.threads * path.vectors * width
        kernel = jit.course_kernel(_FILE, "rows_by_block" if fits else "long_rows", *parameters)
        plan.launch(kernel[rows, path.threads], *arguments)
    return y


def choose_path(size: int, width: int, itemsize: int, thinly: bool) -> ByLanes | ByBlock:
    """The fewest threads that hold a row, or else the largest block.

    A small call mostly waits for memory. Spread `thinly`, a half-precision LayerNorm has registers
    to load its weights and biases along with x, and waits only once.
    """
    row_vectors = size // width
    max_vectors = MAX_VALUES_PER_THREAD // width
    if thinly and 3 * WARP < row_vectors <= 2 * MAX_THREADS:
        return ByBlock(round_up(ceil_div(row_vectors, 2), WARP), vectors=2)
    if row_vectors <= 4 * WARP:
        # Two loads a thread are under way, unless a subwarp's load would then be part of a sector.
        fewest = min(row_vectors, SECTOR_BYTES // (width * itemsize))
        lanes = min(WARP, next_power_of_two(max(ceil_div(row_vectors, 2), fewest)))
        return ByLanes(lanes, ceil_div(row_vectors, lanes))
    vectors = min(max_vectors, max(4, ceil_div(row_vectors, GOOD_THREADS)))
    return ByBlock(min(MAX_THREADS, round_up(ceil_div(row_vectors, vectors), WARP)), vectors)


def row_width(x: Tensor, likes: list[Tensor], parameters: list[Tensor | None]) -> int:
    """The most values in a vector of x's rows, and of contiguous tensors like x or like a row."""
    alignment = alignment_of(x, *likes)
    for each in parameters:
        if each is not None and alignment_of(each) < VECTOR_BYTES:
            alignment = math.gcd(alignment, alignment_of(each) // each.itemsize * x.itemsize)
    return vector_width(x.dtype, alignment, x.shape, x.stride())
