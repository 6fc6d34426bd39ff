"""The tile sizes that each matmul kernel is offered in, and those that a product can take."""

from dataclasses import replace

import torch

from warpwise.jit import Gpu
from warpwise.jit.rounding import round_up
from warpwise.ops.common.limits import VECTOR_BYTES
from warpwise.ops.matmul.operands import Product, Rows
from warpwise.ops.matmul.tilings import FewRows, Hopper, RegisterTiles, TensorCores, Tiling

REGISTER_TILINGS = (
    RegisterTiles(128, 128, 8, min_blocks=2, warp_m=32, warp_n=128),
    RegisterTiles(128, 64, 16, min_blocks=3, warp_m=32, warp_n=64),
    RegisterTiles(64, 128, 16, min_blocks=3, warp_m=32, warp_n=64),
    RegisterTiles(64, 64, 16, min_blocks=4, warp_m=32, warp_n=32),
    RegisterTiles(128, 32, 16, min_blocks=4, warp_m=32, warp_n=32),
    RegisterTiles(32, 128, 16, min_blocks=4, warp_m=32, warp_n=32),
    RegisterTiles(64, 32, 32, min_blocks=4, warp_m=16, warp_n=32),
    RegisterTiles(32, 64, 32, min_blocks=4, warp_m=16, warp_n=32),
    RegisterTiles(32, 32, 16, min_blocks=8, warp_m=16, warp_n=32),
    RegisterTiles(16, 128, 16, min_blocks=6, warp_m=16, warp_n=64),
)
UNALIGNED_REGISTER_TILINGS = tuple(
    replace(each, aligned=False)
    for each in (
        RegisterTiles(128, 128, 16, min_blocks=2, warp_m=32, warp_n=64),
        RegisterTiles(256, 64, 8, min_blocks=2, warp_m=64, warp_n=64),
        *REGISTER_TILINGS[1:],
    )
)
TENSOR_CORE_TILINGS = (
    TensorCores(256, 128, 64, min_blocks=1, warp_m=64, warp_n=64, stages=4),
    TensorCores(128, 256, 64, min_blocks=1, warp_m=64, warp_n=64, stages=4),
    TensorCores(192, 160, 64, min_blocks=1, warp_m=48, warp_n=80, stages=4),
    TensorCores(192, 128, 64, min_blocks=1, warp_m=48, warp_n=64, stages=4),
    TensorCores(128, 128, 64, min_blocks=2, warp_m=64, warp_n=64, stages=3),
    TensorCores(128, 64, 64, min_blocks=2, warp_m=64, warp_n=32, stages=4),
    TensorCores(64, 128, 64, min_blocks=2, warp_m=32, warp_n=64, stages=4),
    TensorCores(64, 128, 32, min_blocks=3, warp_m=32, warp_n=64, stages=2),
    TensorCores(64, 64, 64, min_blocks=3, warp_m=32, warp_n=32, stages=4),
    TensorCores(32, 64, 128, min_blocks=2, warp_m=32, warp_n=16, stages=4),
    TensorCores(32, 32, 128, min_blocks=3, warp_m=16, warp_n=16, stages=4),
)
UNALIGNED_TENSOR_CORE_TILINGS = (
    TensorCores(128, 64, 32, min_blocks=2, warp_m=32, warp_n=32, stages=2, aligned=False),
    TensorCores(64, 128, 32, min_blocks=2, warp_m=32, warp_n=32, stages=2, aligned=False),
    TensorCores(64, 64, 64, min_blocks=3, warp_m=32, warp_n=32, stages=2, aligned=False),
    TensorCores(32, 64, 64, min_blocks=4, warp_m=32, warp_n=16, stages=2, aligned=False),
    TensorCores(32, 32, 64, min_blocks=5, warp_m=16, warp_n=16, stages=2, aligned=False),
)
PAIRED_TENSOR_CORE_TILINGS = tuple(
    replace(each, aligned=False, pairs=True)
    for each in (
        TensorCores(128, 64, 32, min_blocks=3, warp_m=64, warp_n=32, stages=4),
        TensorCores(64, 128, 32, min_blocks=3, warp_m=32, warp_n=64, stages=4),
        TensorCores(64, 64, 32, min_blocks=4, warp_m=32, warp_n=32, stages=4),
        TensorCores(32, 64, 64, min_blocks=3, warp_m=32, warp_n=16, stages=4),
        TensorCores(32, 32, 64, min_blocks=4, warp_m=16, warp_n=16, stages=4),
    )
)
ONE_STEP_TILINGS = (  # for an unaligned product, with their k raised to cover its own
    TensorCores(128, 128, 32, min_blocks=2, warp_m=32, warp_n=64, stages=1, aligned=False),
    TensorCores(64, 128, 32, min_blocks=4, warp_m=32, warp_n=32, stages=1, aligned=False),
    TensorCores(64, 64, 32, min_blocks=6, warp_m=32, warp_n=32, stages=1, aligned=False),
    TensorCores(32, 32, 32, min_blocks=8, warp_m=16, warp_n=16, stages=1, aligned=False),
)
# By cluster, then by the side that comes in strips of 64: the choices of the other side, wgmma's N.
# A block's part of a slice that it shares must have a multiple of 8 rows.
_Tiles = dict[tuple[int, int], dict[int, tuple[int, ...]]]
_HOPPER_TILES: _Tiles = {
    (1, 1): {192: (192, 128), 128: (256, 192, 128, 80, 64), 64: (256, 192, 128, 96, 80, 64, 32)},
    (2, 1): {192: (192,), 128: (256, 224, 208, 192, 160, 144, 128), 64: (192, 128, 80)},
    (1, 2): {192: (192,), 128: (192, 128), 64: (128, 64)},
    (2, 2): {128: (128,), 64: (128,)},
    (4, 1): {128: (128, 64), 64: (128, 64)},
    (1, 4): {128: (128,), 64: (128, 64)},
    (2, 4): {64: (128,)},
}
_SWAPPED_TILES: _Tiles = {
    (1, 1): {
        256: (160, 144, 112),
        192: (176, 112, 80),
        128: (240, 224, 208, 176, 160, 144, 112, 96, 80, 32),
        64: (144, 112, 96, 80, 48, 32, 16),
    },
    (2, 1): {192: (144,), 128: (144, 112)},
    (1, 2): {128: (176, 160, 112)},
}
HOPPER_TILINGS = tuple(
    Hopper(n, side, 64, 1, cluster, swapped) if swapped else Hopper(side, n, 64, 1, cluster)
    for swapped, tiles in ((False, _HOPPER_TILES), (True, _SWAPPED_TILES))
    for cluster, sides in tiles.items()
    for side, choices in sides.items()
    for n in choices
)
MOST_FEW_ROWS = 8


def portable_tilings(gpu: Gpu, product: Product) -> list[Tiling]:
    dtype = product.dtype
    tilings: list[Tiling]
    if dtype == torch.float32 or (dtype == torch.bfloat16 and gpu.capability < 80):
        in_place = () if product.is_aligned else UNALIGNED_REGISTER_TILINGS
        tilings = [each.fitted(gpu, product) for each in REGISTER_TILINGS + in_place]
    else:
        wanted = [*TENSOR_CORE_TILINGS]
        if not product.is_aligned:
            wanted += UNALIGNED_TENSOR_CORE_TILINGS
            pairs = gpu.capability >= 80 and product.a.is_in_pairs and product.b.is_in_pairs
            if pairs:
                wanted += PAIRED_TENSOR_CORE_TILINGS
            if product.k <= 64:
                k = round_up(product.k, 32)
                wanted += [replace(each, k=k, pairs=pairs) for each in ONE_STEP_TILINGS]
        by_name: dict[str, Tiling] = {}  # two can come to the same tile, once they are made to fit
        for tiling in filter(None, (each.fitted(gpu, product) for each in wanted)):
            by_name.setdefault(str(tiling), tiling)
        tilings = [*by_name.values()]
    return tilings + _few_rows(product)


def _few_rows(product: Product) -> list[Tiling]:
    if product.m > MOST_FEW_ROWS or product.a.transposed:
        return []
    rows, width = 1 << (product.m - 1).bit_length(), VECTOR_BYTES // product.dtype.itemsize
    # Threads on an SM. More rows take more registers, and so do single values along k.
    resident = 512 if rows <= (2 if product.b.transposed and not product.is_aligned else 4) else 256
    if product.b.transposed:
        shapes = [(8, threads * width, threads) for threads in (64, 128)]  # n, k, threads
    else:
        shapes = [(across * width, 256 // across * width, 256) for across in (4, 16)]
    return [
        FewRows(rows, n, k, resident // threads, threads, aligned=product.is_aligned)
        for n, k, threads in shapes
    ]


def hopper_tilings(gpu: Gpu, product: Product) -> list[Tiling]:
    """There are none if an operand that needs no copy repeats a row, which TMA cannot describe."""
    in_place = (x for x in (product.a, product.b) if x.rows >= Rows.ALIGNED)
    if not all(x.boxes(1).can_be_mapped for x in in_place):
        return []

    def fills_its_cluster(tiling: Hopper) -> bool:
        down, across = tiling.cluster
        return product.m > (down - 1) * tiling.m and product.n > (across - 1) * tiling.n

    fitting = (x for x in HOPPER_TILINGS if x.fits(gpu, product))
    return [x for x in fitting if fills_its_cluster(x)]
