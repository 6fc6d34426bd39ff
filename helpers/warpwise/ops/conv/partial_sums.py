"""Adds up the partial sums of many blocks (kernels/conv/add_rows.cu)."""

from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.limits import WARP

_ROWS_PER_WARP = 8


def add_rows(plan: Plan, partials: Tensor, totals: Tensor) -> None:
    """`partials` is [tables, rows, columns], and `totals` gets its sum over the rows."""
    tables, rows, columns = partials.shape
    warps = min(ceil_div(rows, _ROWS_PER_WARP), WARP)
    kernel = jit.course_kernel("conv/add_rows.cu", "add_rows", totals.dtype)
    start = kernel[tables * ceil_div(columns, WARP), warps * WARP]
    plan.launch(start, partials, totals, rows, columns)
