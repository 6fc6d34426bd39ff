"""Which attention kernel runs, and with what tiles: rules from the problem and the GPU's limits."""

from dataclasses import dataclass, replace

from warpwise.emulator.gpu import Gpu

# Floats that a thread can keep as running sums, leaving registers for operands and addresses.
MOST_SUMS_ON_TENSOR_CORES = 208
MOST_SUMS_IN_REGISTER_TILES = 128


@dataclass(frozen=True)
class Tiling:
    """How one block of a kernel in kernels/attention/ divides its work."""

    tensor_cores: bool
    element_bytes: int
    dim: int
    warps: int
    warp_queries: int  # queries that each warp owns
    keys: int  # keys in a tile

    @property
    def queries(self) -> int:
        return self.warps * self.warp_queries

    @property
    def threads(self) -> int:
        return 32 * self.warps

    @property
    def sums_per_thread(self) -> int:
        """A warp's scores and outputs, divided among its lanes."""
        return self.warp_queries * (self.keys + self.dim) // 32

    @property
    def shared_bytes(self) -> int:
        """The size of the kernel's `struct Shared`."""
        tiles = (self.queries + 2 * self.keys) * (self.dim * self.element_bytes + 16)
        padding = 64 if self.warp_queries == 32 else 256
        weights = self.warps * (self.keys * self.warp_queries * 4 + padding)
        return tiles if self.tensor_cores else tiles + weights


def choose_tiling(
    gpu: Gpu, tensor_cores: bool, element_bytes: int, dim: int, rows: int, span: int
) -> Tiling:
    """The tiling for `rows` queries in all, each of which sees up to `span` keys."""
    fewest_queries, fewest_keys = (16, 16) if tensor_cores else (8, 8)
    most_sums = MOST_SUMS_ON_TENSOR_CORES if tensor_cores else MOST_SUMS_IN_REGISTER_TILES
    tiling = Tiling(tensor_cores, element_bytes, dim, warps=4, warp_queries=32, keys=64)

    # Large tiles reuse each key most, but can leave multiprocessors idle or overhang the window.
    if rows < 2 * gpu.multiprocessors * tiling.queries or span < 2 * tiling.queries:
        tiling = replace(tiling, warp_queries=16)
    if span <= 32:
        tiling = replace(tiling, keys=32)

    # Then shrink until the sums fit in registers, and the tiles in shared memory.
    while tiling.sums_per_thread > most_sums:
        if tiling.warp_queries > fewest_queries:
            tiling = replace(tiling, warp_queries=tiling.warp_queries // 2)
        else:
            tiling = replace(tiling, keys=tiling.keys // 2)
    # Two resident blocks let one compute while the other waits, which is worth a smaller tile.
    if _blocks_that_fit(gpu, tiling) < 2 and tiling.keys > 32:
        tiling = replace(tiling, keys=32)
    while tiling.shared_bytes > gpu.shared_bytes_per_block:
        if tiling.keys > fewest_keys and 2 * tiling.keys >= tiling.queries:
            tiling = replace(tiling, keys=tiling.keys // 2)
        elif tiling.warp_queries > fewest_queries:
            tiling = replace(tiling, warp_queries=tiling.warp_queries // 2)
        elif tiling.warps > 1:
            tiling = replace(tiling, warps=tiling.warps // 2)
        else:
            raise ValueError(
                f"a head size of {dim} needs {tiling.shared_bytes} bytes of shared memory, "
                f"but a block on the {gpu.name} can have {gpu.shared_bytes_per_block}"
            )
    return tiling


def _blocks_that_fit(gpu: Gpu, tiling: Tiling) -> int:
    return gpu.resident_blocks(tiling.threads, 1, tiling.shared_bytes)
