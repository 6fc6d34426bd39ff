"""The four matmul kernels, and the tiles that each can take."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import torch

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.gpus import KIB, MODELS
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.jit.tensor_maps import BOX_COLUMNS
from warpwise.ops.common.limits import VECTOR_BYTES
from warpwise.ops.matmul.operands import Product, Rows


@dataclass(frozen=True)
class Tiling:
    """A block computes m x n of C, and goes along the sum in steps of k."""

    m: int
    n: int
    k: int
    min_blocks: int  # that should fit on an SM, so that one computes while another waits
    aligned: bool = field(default=True, kw_only=True)  # it loads whole vectors, not single values

    source: ClassVar[tuple[str, str]]  # the file and the kernel

    @property
    def needs(self) -> Rows:
        """An operand whose rows are less than this is copied first."""
        return Rows.WHOLE_VECTORS if self.aligned else Rows.CONTIGUOUS

    @property
    def threads(self) -> int:
        raise NotImplementedError

    @property
    def warps(self) -> int:
        """Those that multiply."""
        return self.threads // 32

    @property
    def factors(self) -> int:
        """The values that reach the registers or the tensor cores in one step, repeats included."""
        return (self.m + self.n) * self.k

    @property
    def work_tile(self) -> tuple[int, int]:
        """What one worker takes at a time."""
        return self.m, self.n

    def workers(self, gpu: Gpu) -> int:
        """The blocks or clusters that run at once."""
        return gpu.multiprocessors * self.min_blocks

    def shared_bytes(self, product: Product) -> int:
        """What the launch must ask for."""
        return 0

    def grid(self, product: Product) -> tuple[int, int]:
        """The work tiles down and across one matrix."""
        height, width = self.work_tile
        return ceil_div(product.m, height), ceil_div(product.n, width)

    def kernel(self, product: Product) -> jit.Kernel:
        return jit.course_kernel(
            *self.source,
            ELEMENT=product.dtype,
            A_TRANSPOSED=product.a.transposed,
            B_TRANSPOSED=product.b.transposed,
            ALIGNED=self.aligned,
            TILE_M=self.m,
            TILE_N=self.n,
            TILE_K=self.k,
            MIN_BLOCKS=self.min_blocks,
            **self._defines(product),
        )

    def _defines(self, product: Product) -> dict[str, Any]:
        return {}

    def __str__(self) -> str:
        name = self.source[0].removeprefix("matmul/")
        return f"{name} {self.m}x{self.n}x{self.k}" + ("" if self.aligned else " unaligned")


@dataclass(frozen=True)
class RegisterTiles(Tiling):
    warp_m: int
    warp_n: int

    source = "matmul/register_tiles.cu", "multiply_in_register_tiles"

    @property
    def threads(self) -> int:
        return 32 * (self.m // self.warp_m) * (self.n // self.warp_n)

    @property
    def factors(self) -> int:
        return self.warps * (self.warp_m + self.warp_n) * self.k

    def shared_bytes(self, product: Product) -> int:
        return 2 * 4 * self.k * (self.m + self.n + 8)

    def _defines(self, product: Product) -> dict[str, Any]:
        return {"WARP_M": self.warp_m, "WARP_N": self.warp_n, "RAGGED": product.n % 4 != 0}

    def fitted(self, gpu: Gpu, product: Product) -> "RegisterTiles":
        """With fewer blocks on an SM if shared memory is short."""
        fitting = gpu.resident_blocks(self.threads, 1, self.shared_bytes(product))
        return replace(self, min_blocks=min(self.min_blocks, fitting))


@dataclass(frozen=True)
class TensorCores(Tiling):
    warp_m: int
    warp_n: int
    stages: int
    pairs: bool = False  # it is not aligned, but loads two values at a time

    source = "matmul/tensor_cores.cu", "multiply_on_tensor_cores"

    @property
    def threads(self) -> int:
        return 32 * (self.m // self.warp_m) * (self.n // self.warp_n)

    @property
    def factors(self) -> int:
        return self.warps * (self.warp_m + self.warp_n) * self.k

    def shared_bytes(self, product: Product) -> int:
        """C's tile takes the stages' place at the end."""
        return 2 * max(self.stages * self.k * (self.m + self.n), self.m * self.n)

    def _defines(self, product: Product) -> dict[str, Any]:
        return {
            "WARP_M": self.warp_m,
            "WARP_N": self.warp_n,
            "STAGES": self.stages,
            "PAIRS": self.pairs,
        }

    def fitted(self, gpu: Gpu, product: Product) -> "TensorCores | None":
        """With fewer stages or shorter steps if shared memory is short; None if nothing helps."""
        choices = [(self.k, self.stages), (64, 3), (32, 4), (32, 3), (64, 2)]
        if gpu.capability < 80:  # with no cp.async, a step's loads wait in registers, until it ends
            choices = [(64 if self.m <= 64 else 32, 2), (32, 2)]
        for k, stages in choices:
            candidate = replace(self, k=k, stages=stages)
            pass_values = 8 * self.threads  # in one pass of reader.cuh
            even = (k * self.m) % pass_values == 0 and (k * self.n) % pass_values == 0
            fitting = gpu.resident_blocks(self.threads, 1, candidate.shared_bytes(product))
            if even and fitting >= self.min_blocks:
                return candidate
        return None

    def __str__(self) -> str:
        return super().__str__() + (", in pairs" if self.pairs else "")


@dataclass(frozen=True)
class FewRows(Tiling):
    block: int  # its threads

    source = "matmul/matrix_vector.cu", "multiply_by_few_rows"

    @property
    def threads(self) -> int:
        return self.block


@dataclass(frozen=True)
class Hopper(Tiling):
    cluster: tuple[int, int] = 1, 1  # blocks down and across

    source = "hopper/matmul.cu", "multiply_on_hopper"

    @property
    def needs(self) -> Rows:
        return Rows.ALIGNED  # TMA reads zeros from a row's very end on

    @property
    def threads(self) -> int:
        return 128 * (1 + self.m // 64)

    @property
    def warps(self) -> int:
        return self.m // 16

    @property
    def factors(self) -> int:
        return self.m // 64 * (64 + self.n) * self.k  # each warpgroup reads all of B's slice

    @property
    def cluster_blocks(self) -> int:
        return self.cluster[0] * self.cluster[1]

    @property
    def work_tile(self) -> tuple[int, int]:
        return self.m * self.cluster[0], self.n * self.cluster[1]

    def workers(self, gpu: Gpu) -> int:
        # A cluster lies within one GPC, a group of 16 or 18 SMs, so fours leave some of them over.
        usable = gpu.multiprocessors * 10 // 11 if self.cluster_blocks > 2 else gpu.multiprocessors
        return usable // self.cluster_blocks

    def shared_bytes(self, product: Product) -> int:
        stages, panels = self._buffers(product)
        return stages * self._stage_bytes(product) + panels * self._panel_bytes + KIB

    def _stage_bytes(self, product: Product) -> int:
        n = self.n if product.b.transposed else round_up(self.n, BOX_COLUMNS)
        return 2 * self.k * (self.m + n)

    @property
    def _panel_bytes(self) -> int:
        return 2 * self.m * BOX_COLUMNS

    def _buffers(self, product: Product) -> tuple[int, int]:
        """The stages and the epilogue's panels. Four stages come first, and then more panels."""
        # One KiB of a block's share is the driver's, and one holds the barriers.
        room = MODELS["sm_90"].shared_bytes_per_multiprocessor // self.min_blocks - 2 * KIB
        stage, parts = self._stage_bytes(product), self.n // BOX_COLUMNS
        spare = (room - 4 * stage) // self._panel_bytes
        panels = max((x for x in range(1, min(spare, parts) + 1) if parts % x == 0), default=1)
        return min((room - panels * self._panel_bytes) // stage, 8), panels

    def _defines(self, product: Product) -> dict[str, Any]:
        stages, panels = self._buffers(product)
        return {
            "RAGGED": product.n % 8 != 0,  # TMA writes in pieces of 16 bytes
            "STAGES": stages,
            "EPILOGUE_PANELS": panels,
            "CLUSTER": self.cluster_blocks,
        }

    def __str__(self) -> str:
        return f"{super().__str__()} in clusters of {self.cluster[0]}x{self.cluster[1]}"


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
_HOPPER_TILES = (  # the clusters, m, and the choices of n
    ([(1, 1)], 192, (192, 128)),
    ([(1, 1)], 128, (256, 192, 128, 96, 64)),
    ([(1, 1)], 64, (256, 224, 192, 160, 128, 96, 64, 32)),
    ([(2, 1), (1, 2)], 192, (192,)),
    ([(2, 1), (1, 2)], 128, (256, 224, 192, 160, 128)),
    ([(2, 1), (1, 2)], 64, (128, 64)),
    ([(2, 1)], 64, (192,)),
    ([(1, 2)], 128, (96, 64)),
    ([(2, 2)], 128, (256,)),
)
HOPPER_TILINGS = tuple(
    Hopper(m, n, 64, min_blocks=1, cluster=cluster)
    for clusters, m, widths in _HOPPER_TILES
    for cluster in clusters
    for n in widths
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
            if gpu.capability >= 80 and product.a.is_in_pairs and product.b.is_in_pairs:
                wanted += PAIRED_TENSOR_CORE_TILINGS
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

    return [x for x in HOPPER_TILINGS if fills_its_cluster(x) and x.workers(gpu) > 0]
