"""The gradients of the ReLU, the residual and the instance norm (kernels/conv/backward.cu)."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Plan
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common import library
from warpwise.ops.conv import table
from warpwise.ops.conv.layer import Layer, of_output
from warpwise.ops.conv.partial_sums import add_rows

_MOST_PARTS = 160  # that each block of the last launch adds up for itself


@jit.planned
def _differentiate(plan: Plan, *inputs: Any) -> tuple[Tensor, ...]:
    grad, raw, statistics, gamma, beta, residual, eps, relu, transposes = inputs
    layer, has_residual = of_output(raw, _affine_dtype(raw, gamma, beta)), residual is not None
    written = replace(layer, channels_last=True) if transposes else layer
    raw_grad, vector = plan.empty(raw.shape, raw.dtype, written.layout), raw.shape[1:2]
    if has_residual:
        residual_grad = plan.empty(raw.shape, raw.dtype, layer.layout)
    else:
        residual_grad = plan.empty((0,), raw.dtype)
    if not layer.images:
        return raw_grad, residual_grad, *(plan.zeros(vector, layer.affine_dtype) for _ in range(2))

    results = raw_grad, residual_grad, *(plan.empty(vector, layer.affine_dtype) for _ in range(2))
    read = (
        *(plan.contiguous(each, layer.layout, aligned=True) for each in (grad, raw, residual)),
        *map(plan.contiguous, (statistics, gamma, beta)),
    )
    shared = shared_out(layer, plan.gpu, in_planes=not layer.channels_last)
    sums = plan.empty((layer.images, shared.parts, 2 * layer.out_channels), torch.float32)
    first = shared.kernel("backward.cu", "sum_gradients", has_residual)
    plan.launch(first[shared.blocks, table.THREADS], *read, sums, eps, int(relu), shared.struct)
    if shared.parts > _MOST_PARTS:
        partials, sums = sums, plan.empty((layer.images, 1, sums.shape[2]), torch.float32)
        add_rows(plan, partials, sums)

    shared = shared_out(written, plan.gpu, in_planes=not layer.channels_last)
    last = shared.kernel("backward.cu", "norm_backward", has_residual, FROM_PLANES=written != layer)
    numbers = *sums.shape[:2], eps, int(relu), shared.struct
    plan.launch(last[shared.blocks + shared.slabs, table.THREADS], *read, sums, *results, *numbers)
    return results


def shared_out(layer: Layer, gpu: jit.Gpu, in_planes: bool) -> table.Table:
    """Few blocks with long parts, since each block adds up the sums of all its planes' parts.

    `in_planes` says how the block reads, and `layer` how it writes. Fitted to a sweep on an H200.
    """
    width = table.widest_vector(layer, 8)
    values = layer.planes * layer.out_pixels
    blocks = (12 if in_planes else 2 if width == layer.chunk_values else 4) * gpu.multiprocessors
    whole_lines = not in_planes and values * layer.dtype.itemsize > gpu.l2_bytes // 8
    thread_steps = ceil_div(values // width, blocks * table.THREADS)
    shared = table.by_vectors(layer, thread_steps, slab_bytes=128 if whole_lines else 64)
    # The last launch has an extra block for each slab.
    return shared if in_planes else shared.in_blocks(min(blocks - shared.slabs, shared.blocks))


def _affine_dtype(raw: Tensor, gamma: Tensor | None, beta: Tensor | None) -> torch.dtype:
    return next(each.dtype for each in (gamma, beta, raw) if each is not None)


def _with_kernels(
    grad: Tensor,
    raw: Tensor,
    statistics: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    residual: Tensor | None,
    eps: float,
    relu: bool,
    transposes: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The gradients of raw, the residual (empty if there is none), gamma and beta.

    If it `transposes`, raw's is channels-last though raw is not.
    """
    return _differentiate((grad, raw, statistics, gamma, beta, residual), eps, relu, transposes)


def _empty_results(*inputs: Any) -> tuple[Tensor, ...]:
    _, raw, _, gamma, beta, residual, _, _, transposes = inputs
    vectors = (raw.new_empty(raw.shape[1], dtype=_affine_dtype(raw, gamma, beta)) for _ in range(2))
    residual_grad = raw.new_empty(0) if residual is None else torch.empty_like(raw)
    layout = torch.channels_last if transposes else torch.preserve_format
    return torch.empty_like(raw, memory_format=layout), residual_grad, *vectors


gradients = library.register("conv_norm_backward", _with_kernels, fake=_empty_results)
