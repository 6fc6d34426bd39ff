"""The four matmul kernels: what each needs and how it is compiled, given a tile size."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.gpus import KIB, MODELS
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.jit.tensor_maps import BOX_COLUMNS
from warpwise.ops.matmul.operands import Product, Rows

_MOST_STAGES = 12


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
    def variant(self) -> str:
        """The kernel and how it loads. Each has its own constants in the cost model."""
        return self.source[0].removeprefix("matmul/") + ("" if self.aligned else " unaligned")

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

    def depth(self, product: Product) -> int:
        """The steps whose loads can be on their way at once."""
        return 1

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
class WarpTiles(Tiling):
    """Each warp multiplies its own part of the block's tile."""

    warp_m: int
    warp_n: int

    @property
    def threads(self) -> int:
        return 32 * (self.m // self.warp_m) * (self.n // self.warp_n)

    @property
    def factors(self) -> int:
        return self.warps * (self.warp_m + self.warp_n) * self.k

    def _as_many_as_fit(self, gpu: Gpu, product: Product) -> Self:
        """With fewer blocks on an SM if shared memory is short."""
        fitting = gpu.resident_blocks(self.threads, 1, self.shared_bytes(product))
        return replace(self, min_blocks=min(self.min_blocks, fitting))


@dataclass(frozen=True)
class RegisterTiles(WarpTiles):
    source = "matmul/register_tiles.cu", "multiply_in_register_tiles"

    def shared_bytes(self, product: Product) -> int:
        return 2 * 4 * self.k * (self.m + self.n + 8)

    def _defines(self, product: Product) -> dict[str, Any]:
        return {"WARP_M": self.warp_m, "WARP_N": self.warp_n, "RAGGED": product.n % 4 != 0}

    def fitted(self, gpu: Gpu, product: Product) -> "RegisterTiles":
        return self._as_many_as_fit(gpu, product)


@dataclass(frozen=True)
class TensorCores(WarpTiles):
    stages: int  # 1 only if k takes a single step
    pairs: bool = False  # it is not aligned, but loads two values at a time

    source = "matmul/tensor_cores.cu", "multiply_on_tensor_cores"

    @property
    def variant(self) -> str:
        if self.stages == 1:
            return "tensor_cores.cu in one step"
        return "tensor_cores.cu in pairs" if self.pairs else super().variant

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
        if self.stages == 1:  # its step must hold all of k, so it takes fewer blocks instead
            return self._as_many_as_fit(gpu, product)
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
        return super().__str__() + ", in pairs" * self.pairs + ", in one step" * (self.stages == 1)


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
    swapped: bool = False  # wgmma's strips are 64 columns, not 64 rows

    source = "hopper/matmul.cu", "multiply_on_hopper"

    @property
    def needs(self) -> Rows:
        return Rows.ALIGNED  # TMA reads zeros from a row's very end on

    @property
    def strips(self) -> int:
        return (self.n if self.swapped else self.m) // 64

    @property
    def consumers(self) -> int:
        return 2 if self.strips == 4 else self.strips

    @property
    def threads(self) -> int:
        return 128 * (1 + self.consumers)

    @property
    def warps(self) -> int:
        return 4 * self.consumers

    @property
    def factors(self) -> int:
        length = self.m if self.swapped else self.n  # of a strip, which reads all of that slice
        return self.strips * (64 + length) * self.k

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

    def fits(self, gpu: Gpu, product: Product) -> bool:
        """Whether the GPU has room for a cluster, and a block for four stages and an epilogue."""
        stages, panels = self._buffers(product)
        return self.workers(gpu) > 0 and stages >= 4 and panels > 0

    def shared_bytes(self, product: Product) -> int:
        stages, panels = self._buffers(product)
        return stages * self._stage_bytes(product) + panels * self._panel_bytes + KIB

    def depth(self, product: Product) -> int:
        return self._buffers(product)[0]

    def _stage_bytes(self, product: Product) -> int:
        n = self.n if product.b.transposed else round_up(self.n, BOX_COLUMNS)
        m = round_up(self.m, BOX_COLUMNS) if product.a.transposed else self.m
        return 2 * self.k * (m + n)

    @property
    def _panel_bytes(self) -> int:
        return 2 * 64 * self.consumers * BOX_COLUMNS

    def _buffers(self, product: Product) -> tuple[int, int]:
        """The stages and the epilogue's panels. Four stages come first, and then more panels."""
        # One KiB of a block's share is the driver's, and one holds the barriers.
        room = MODELS["sm_90"].shared_bytes_per_multiprocessor // self.min_blocks - 2 * KIB
        stage = self._stage_bytes(product)
        spare = (room - 4 * stage) // self._panel_bytes
        if self.swapped:
            panels = min(spare, ceil_div(self.m, BOX_COLUMNS))
        else:
            parts = self.n // BOX_COLUMNS
            panels = max((x for x in range(1, min(spare, parts) + 1) if parts % x == 0), default=1)
        return min((room - panels * self._panel_bytes) // stage, _MOST_STAGES), panels

    def _defines(self, product: Product) -> dict[str, Any]:
        stages, panels = self._buffers(product)
        return {
            "RAGGED": product.n % 8 != 0,  # TMA writes in pieces of 16 bytes
            "SWAPPED": self.swapped,
            "STAGES": stages,
            "EPILOGUE_PANELS": panels,
            "CLUSTER": self.cluster_blocks,
        }

    def __str__(self) -> str:
        swapped = ", swapped," if self.swapped else ""
        return f"{super().__str__()}{swapped} in clusters of {self.cluster[0]}x{self.cluster[1]}"
