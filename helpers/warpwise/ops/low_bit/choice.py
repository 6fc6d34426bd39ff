"""Chooses a layer's kernel and tiling: of those that can run, the one with the least estimate.

An estimate adds up what the busiest SM has to do. The prices are in microseconds, fitted to an
H200's times on seeded layers. On another GPU only their proportions matter.
"""

from collections.abc import Iterator
from itertools import product
from operator import mul

import torch

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.low_bit.tiling import TILE_TOKENS, CudaCores, Gemm, Gemv, Hopper, Layer, Tiling

# For each term of `_gemv_work`, `_gemm_work` and `_hopper_work`, in order.
_GEMV_PRICES = 1.2, 0.0043, 0.019, 0.0013, 0.017, 0.32, 0.1
_GEMM_PRICES = 3.5, 0.014, 0.35, 0.2, 0.00021
_HOPPER_PRICES = 1.7, 0.0051, 0.005, 0.061, 1.2, -0.27, 0.00068, 0.056, 0.021, 0.0013, 0.00089

_SPLITS = 1, 2, 3, 4, 8
# Whose accumulators fit, by a block's consumers and an SM's blocks.
_MOST_TOKENS = {(1, 1): 128, (1, 2): 96, (2, 1): 208, (2, 2): 80, (3, 1): 160}


def ranked(layer: Layer, gpu: Gpu, on_hopper: bool | None) -> list[Tiling]:
    """The most promising first."""
    if layer.dtype == torch.float32 or (layer.dtype == torch.bfloat16 and gpu.capability < 80):
        return [CudaCores(warps=8, tokens=1 if layer.tokens <= 2 else TILE_TOKENS)]
    estimates: dict[Tiling, float] = {}
    if not on_hopper:
        for gemv in _gemvs(layer):
            estimates[gemv] = sum(map(mul, _GEMV_PRICES, _gemv_work(gemv, layer, gpu)))
    if on_hopper is False:
        for gemm in _gemms(layer, gpu):
            estimates[gemm] = sum(map(mul, _GEMM_PRICES, _gemm_work(gemm, layer, gpu)))
    else:
        for hopper in _hoppers(layer, gpu):
            estimates[hopper] = sum(map(mul, _HOPPER_PRICES, _hopper_work(hopper, layer, gpu)))
    return sorted(estimates, key=estimates.__getitem__)


def _gemvs(layer: Layer) -> Iterator[Gemv]:
    # A slot is a band of one matrix. More slots use each load of x more often, in fewer blocks.
    for slots, warps, depth in (1, 8, 4), (2, 4, 4), (2, 8, 4), (2, 16, 2), (4, 4, 2), (4, 8, 2):
        if slots >= layer.matrices:
            yield Gemv(slots // layer.matrices, warps, depth)


def _gemv_work(gemv: Gemv, layer: Layer, gpu: Gpu) -> tuple[float, ...]:
    blocks, slots = ceil_div(gemv.blocks(layer), gpu.multiprocessors), gemv.bands * layer.matrices
    waves, groups = ceil_div(blocks * gemv.warps, 16), ceil_div(layer.groups, gemv.warps)
    return (
        1,  # the launch
        blocks * layer.groups * slots,  # tiles to unpack and multiply
        blocks * layer.groups,  # loads of x
        blocks * layer.groups * min(layer.tokens, TILE_TOKENS),  # the cache lines that they touch
        blocks * gemv.warps * slots,  # sums to add up at the end
        waves * (groups // gemv.depth + (groups % gemv.depth).bit_count()),  # waits for memory
        waves * groups * slots,  # one warp's tiles, which it takes one after another
    )


def _gemms(layer: Layer, gpu: Gpu) -> Iterator[Gemm]:
    sizes = [(2, 4, 4, 4), (2, 8, 8, 3), (4, 4, 8, 3)]
    if gpu.capability < 80:
        # A T4 copies in the foreground, so it needs room for a second block to run meanwhile.
        sizes = [(2, 4, 4, 2)]
    for slots, warps, token_tiles, stages in sizes:
        for splits in _SPLITS:
            gemm = Gemm(slots // layer.matrices, warps, token_tiles, stages, splits)
            # Splitting is for grids that leave SMs idle, which also keeps its workspace small.
            small = splits <= layer.groups and gemm.blocks(layer) <= 8 * gpu.multiprocessors
            if splits == 1 or small:
                yield gemm


def _gemm_work(gemm: Gemm, layer: Layer, gpu: Gpu) -> tuple[float, ...]:
    blocks = ceil_div(gemm.blocks(layer), gpu.multiprocessors)
    groups, slots = ceil_div(layer.groups, gemm.splits), gemm.warps * gemm.bands * layer.matrices
    resident = min(8 // gemm.warps, gpu.shared_bytes_per_multiprocessor // gemm.shared_bytes(layer))
    partials = (gemm.splits > 1) * gemm.splits * layer.tokens * layer.rows * layer.matrices
    return (
        1,  # the launch
        blocks * groups * slots * gemm.token_tiles,  # products
        ceil_div(blocks, resident) * groups,  # barriers that nothing hides
        gemm.splits > 1,  # the second launch
        partials / gpu.multiprocessors,
    )


def _hoppers(layer: Layer, gpu: Gpu) -> Iterator[Hopper]:
    # Share the tokens evenly among the tiles. Few sizes of tile mean few kernels to compile.
    limits = range(16, 257, 16)
    even = (ceil_div(layer.tokens, ceil_div(layer.tokens, most)) for most in limits)
    for tokens in sorted({round_up(each, 16) for each in even}):
        for ((consumers, resident), most), splits in product(_MOST_TOKENS.items(), _SPLITS):
            if tokens <= most and splits <= layer.groups and (splits < 8 or tokens <= 64):
                hopper = Hopper(tokens, consumers, splits, resident)
                if hopper.shared_layout(layer, gpu).stages >= 3:
                    yield hopper


def _hopper_work(hopper: Hopper, layer: Layer, gpu: Gpu) -> tuple[float, ...]:
    # A cluster must lie within one group of about 16 SMs, so larger ones leave some SMs out.
    usable = gpu.multiprocessors * {1: 132, 2: 132, 3: 117}.get(hopper.splits, 120) // 132
    blocks = ceil_div(hopper.blocks(layer), usable)
    waves, consumers = ceil_div(blocks, hopper.resident), blocks * hopper.consumers
    groups, tokens = ceil_div(layer.groups, hopper.splits), consumers * hopper.tokens
    adds_parts, leaves_room = not hopper.is_persistent(layer), blocks < hopper.resident
    return (
        1,  # the launch
        tokens,  # results to store
        adds_parts * tokens,  # partial sums to send and add up
        adds_parts * waves * hopper.splits,  # waits for the cluster
        adds_parts * (waves - 1),  # a block's start and end, which nothing overlaps
        leaves_room,  # a saving: the launch overlaps the kernel before
        leaves_room * groups * tokens,  # but two blocks may then crowd onto one SM
        groups * consumers,  # stages to wait for
        groups * consumers * layer.bits,  # tiles to unpack
        groups * max(tokens, 128 * waves),  # products, or else the waits for them
        groups * hopper.tokens * hopper.blocks(layer) / gpu.multiprocessors,  # x from L2
    )
