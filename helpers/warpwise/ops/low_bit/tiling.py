"""How each kernel in kernels/low_bit/ divides a layer among its blocks, and how it is launched."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from warpwise import jit
from warpwise.emulator import Tiling as BoxTiling
from warpwise.jit import Gpu, Plan
from warpwise.jit.gpus import KIB
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.jit.tensor_maps import AnyBoxes, Boxes, TensorMap
from warpwise.ops.low_bit.packing import GROUP, TILE_ROWS

TILE_TOKENS = 8
_FRAGMENT_BYTES = TILE_ROWS * TILE_TOKENS * 4  # of accumulators


@dataclass(frozen=True)
class Layer:
    dtype: torch.dtype
    bits: int
    matrices: int  # 2 for a gate and up
    tokens: int
    rows: int
    groups: int

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.tokens, self.rows, self.groups

    @property
    def tile_bytes(self) -> int:
        """Of one group of 16 rows, with its scales."""
        return TILE_ROWS * (GROUP * self.bits // 8 + 2)

    def kernel(self, name: str, *parameters: int) -> jit.Kernel:
        leading = self.dtype, self.bits, self.matrices
        return jit.course_kernel(f"low_bit/{name}.cu", name, *leading, *parameters)


class Tiling(ABC):
    """A band is 16 rows of each matrix. Splits are blocks that share out one tile's groups."""

    splits = 1

    @abstractmethod
    def block_shape(self, layer: Layer) -> tuple[int, int]:
        """Rows and tokens."""

    @abstractmethod
    def launch(self, plan: Plan, layer: Layer, x: Tensor, *others: Any) -> None:
        """After x come two matrices' codes and scales, the residual and y."""

    def grid(self, layer: Layer) -> tuple[int, int, int]:
        rows, tokens = self.block_shape(layer)
        return ceil_div(layer.rows, rows), ceil_div(layer.tokens, tokens), self.splits

    def blocks(self, layer: Layer) -> int:
        return math.prod(self.grid(layer))


@dataclass(frozen=True)
class CudaCores(Tiling):
    warps: int
    tokens: int

    def block_shape(self, layer: Layer) -> tuple[int, int]:
        return TILE_ROWS, self.tokens

    def launch(self, plan: Plan, layer: Layer, x: Tensor, *others: Any) -> None:
        kernel = layer.kernel("cuda_cores", self.warps, self.tokens)
        plan.launch(kernel[self.grid(layer), 32 * self.warps], x, *others, *layer.sizes)


@dataclass(frozen=True)
class Gemv(Tiling):
    bands: int
    warps: int
    depth: int  # groups that a warp loads at once

    def block_shape(self, layer: Layer) -> tuple[int, int]:
        return self.bands * TILE_ROWS, TILE_TOKENS

    def launch(self, plan: Plan, layer: Layer, x: Tensor, *others: Any) -> None:
        kernel = layer.kernel("gemv", self.bands, self.warps, self.depth)
        plan.launch(kernel[self.grid(layer), 32 * self.warps], x, *others, *layer.sizes)


@dataclass(frozen=True)
class Gemm(Tiling):
    bands: int  # for each warp
    warps: int
    token_tiles: int
    stages: int
    splits: int = 1

    def block_shape(self, layer: Layer) -> tuple[int, int]:
        return self.warps * self.bands * TILE_ROWS, self.token_tiles * TILE_TOKENS

    def shared_bytes(self, layer: Layer) -> int:
        weights = self.warps * self.bands * layer.matrices * layer.tile_bytes
        return self.stages * (self.token_tiles * TILE_TOKENS * GROUP * 2 + weights)

    def launch(self, plan: Plan, layer: Layer, x: Tensor, *others: Any) -> None:
        kernel = layer.kernel("gemm", self.bands, self.warps, self.token_tiles, self.stages)
        launch = kernel[self.grid(layer), 32 * self.warps, self.shared_bytes(layer)]
        if self.splits == 1:
            plan.launch(launch, x, *others, None, *layer.sizes)
            return
        pairs = ceil_div(layer.rows, 2)
        partials = plan.empty((self.splits, layer.tokens, 2 * pairs, layer.matrices), torch.float32)
        plan.launch(launch, x, *others, partials, *layer.sizes)
        add = jit.course_kernel("low_bit/gemm.cu", "add_partials", layer.dtype, layer.matrices)
        sizes = layer.tokens, layer.rows, self.splits
        plan.launch(add[(ceil_div(pairs, 256), layer.tokens), 256], partials, *others[-2:], *sizes)


class SharedLayout(NamedTuple):
    """Of hopper.cu's `struct Shared`."""

    stages: int
    sums_over_stages: bool
    size: int


@dataclass(frozen=True)
class Hopper(Tiling):
    tokens: int
    consumers: int  # warpgroups, in which each warp has 16 rows of one matrix
    splits: int = 1
    resident: int = 1  # blocks that fit on one SM, of this launch or the next

    def block_shape(self, layer: Layer) -> tuple[int, int]:
        return 4 * self.consumers // layer.matrices * TILE_ROWS, self.tokens

    def is_persistent(self, layer: Layer) -> bool:
        """Whether a warpgroup ends up with whole results, in rows that TMA can store."""
        return self.splits == 1 and layer.matrices == 1 and layer.rows % 8 == 0

    def shared_layout(self, layer: Layer, gpu: Gpu) -> SharedLayout:
        stage = round_up(self.tokens * GROUP * 2 + 4 * self.consumers * layer.tile_bytes, KIB)
        # The system takes 1 KiB of each block, and the barriers another.
        room = gpu.shared_bytes_per_multiprocessor // self.resident - 2 * KIB
        rows, tokens = self.block_shape(layer)
        if self.is_persistent(layer):
            results, overlaid = rows * tokens * 2, False
        else:
            fragments = round_up(rows // TILE_ROWS * tokens // TILE_TOKENS, self.splits)
            results = round_up(fragments * layer.matrices * _FRAGMENT_BYTES, KIB)
            overlaid = results + 4 * stage > room
        stages = min((room if overlaid else room - results) // stage, 8)
        size = max(stages * stage, results) if overlaid else stages * stage + results
        # Under dependent launch, blocks that start early would crowd onto the first idle SMs.
        least = gpu.shared_bytes_per_multiprocessor // (self.resident + 1)
        return SharedLayout(stages, overlaid, max(size + KIB, least))

    def launch(self, plan: Plan, layer: Layer, x: Tensor, *others: Any) -> None:
        *weights, residual, y = others
        shared, persistent = self.shared_layout(layer, plan.gpu), self.is_persistent(layer)
        kernel = jit.course_kernel(
            "low_bit/hopper.cu",
            "low_bit_on_hopper",
            ELEMENT=layer.dtype,
            WEIGHT_BITS=layer.bits,
            WEIGHT_MATRICES=layer.matrices,
            BLOCK_TOKENS=self.tokens,
            CONSUMERS=self.consumers,
            STAGES=shared.stages,
            SPLITS=self.splits,
            PERSISTENT=int(persistent),
            SUMS_OVER_STAGES=int(shared.sums_over_stages),
            # One consumer cannot use all of an SM's registers.
            BLOCKS_PER_SM=max(self.resident, 2 // self.consumers),
        )
        bands = 4 * self.consumers // layer.matrices
        maps = [self._map_of_tokens(x, layer.tokens)]
        maps += [_map_of_tiles(each, bands) for each in weights if each is not None]
        clusters = self.blocks(layer) // self.splits
        if persistent:
            maps.append(self._map_of_tokens(y, layer.tokens))
            clusters = min(clusters, self.resident * plan.gpu.multiprocessors)
        launch = kernel[(clusters, 1, self.splits), 128 * (1 + self.consumers), shared.size]
        plan.launch(launch, *maps, residual, y, *layer.sizes)

    def _map_of_tokens(self, tensor: Tensor, tokens: int) -> TensorMap:
        width = tensor.shape[-1]
        return TensorMap(tensor, Boxes((1, 1, tokens, width), (0, 0, width), self.tokens))


def _map_of_tiles(tensor: Tensor, bands: int) -> TensorMap:
    """Of codes or scales, [bands, groups, ...]. A box is one group of `bands` bands."""
    width, tile = math.prod(tensor.shape[1:]), math.prod(tensor.shape[2:])
    shape, strides = (width, len(tensor)), (width * tensor.itemsize,)
    return TensorMap(tensor, AnyBoxes(BoxTiling(tensor.itemsize, shape, strides, (tile, bands))))
