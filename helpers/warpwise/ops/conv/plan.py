"""Everything about a call that its shapes decide: worked out once, so that a call only launches.

The launches are unchecked, because a plan is only given tensors like those it was checked for.
"""

from functools import cached_property, partial

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cuda  # type: ignore[attr-defined]

from warpwise import jit
from warpwise.jit.emulation import tracing
from warpwise.jit.launch import Launcher
from warpwise.jit.rounding import ceil_div
from warpwise.ops.common.arguments import CUDA_TYPES
from warpwise.ops.conv import in_pytorch, problem, tiling
from warpwise.ops.conv.layer import Layer
from warpwise.ops.conv.tiling import Tiling

_HELPER_WARPS = 8  # in a block of the kernels that pack and merge
# A block of the convolution has few warps to hide memory's latency with. Past this many pieces of
# packing for each of them, a launch of its own is quicker.
_MOST_PIECES_PER_WARP = 2

_MOST_KEPT_BYTES = 8 * 2**20
_scratch_by_stream: dict[tuple[int, int], tuple[int, Tensor]] = {}


class Plan:
    """What both norms share: the tiles, the packing and the memory."""

    def __init__(
        self, layer: Layer, x: Tensor, weight: Tensor, tf32_allowed: bool, statistics: bool
    ) -> None:
        self.layer = layer
        self.device_index = x.get_device()
        self.gpu = jit.gpu_of(x.device)
        self.tensor_cores = tiling.uses_tensor_cores(layer.dtype, self.gpu, tf32_allowed)
        self.tf32 = self.tensor_cores and layer.dtype == torch.float32
        pointwise = self.tf32 and problem.is_pointwise(layer, x, weight)
        self.tiling = tiling.choose(layer, self.gpu, self.tensor_cores, statistics, pointwise)
        self.blocks = self.tiling.blocks(layer)
        self.problem, self.scratch_bytes = problem.lay_out(
            layer, self.tiling, x, weight, statistics
        )
        self.layout = torch.channels_last if layer.channels_last else torch.contiguous_format
        self.out_shape = layer.out_shape
        self.out_strides = torch.empty(
            self.out_shape, device="meta", memory_format=self.layout
        ).stride()
        self.packing_warps = problem.packing_warps(self.problem)
        self.pack: jit.Launch | None = None
        if self.packing_warps:
            types = {"ELEMENT": CUDA_TYPES[layer.dtype], "TENSOR_CORES": int(self.tensor_cores)}
            kernel = jit.course_kernel("conv/pack.cu", "pack", **types)
            self.pack = kernel[ceil_div(self.packing_warps, _HELPER_WARPS), 32 * _HELPER_WARPS]

    def kernel(self, file: str, name: str, tiles: Tiling, **defines: int) -> jit.Kernel:
        """The kernel, compiled for this layer's types and these tiles (kernels/conv/tile.cuh)."""
        layer = self.layer
        return jit.course_kernel(
            f"conv/{file}",
            name,
            ELEMENT=CUDA_TYPES[layer.dtype],
            AFFINE=CUDA_TYPES[layer.affine_dtype],
            TENSOR_CORES=int(self.tensor_cores),
            REFLECT=int(layer.reflect),
            TILE_PIXELS=tiles.pixels,
            TILE_CHANNELS=tiles.channels,
            WARP_PIXELS=tiles.warp_pixels,
            WARP_CHANNELS=tiles.warp_channels,
            STAGES=tiles.stages,
            MIN_BLOCKS=tiles.min_blocks,
            CHANNELS_LAST=int(layer.channels_last),
            RUN=tiles.longest_run(layer),
            UPSAMPLE=layer.upsample,
            **defines,
        )

    def convolving_kernel(self, file: str, name: str) -> jit.Kernel:
        """One with the main loop, which must also know how the operands reach it."""
        return self.kernel(
            file,
            name,
            self.tiling,
            POINTWISE=int(self.tiling.pointwise),
            ROUND_PATCHES=int(self.tf32 and self.problem.input.packed_at == problem.NOWHERE),
            ROUND_WEIGHTS=int(self.tf32 and self.problem.weight.packed_at == problem.NOWHERE),
        )

    def new_output(self, x: Tensor) -> Tensor:
        if x.is_cuda and torch._C._cuda_getDevice() == self.device_index:
            # How torch.compile's code allocates: past the dispatcher, in half the time.
            return _empty_strided_cuda(self.out_shape, self.out_strides, self.layer.dtype)
        return x.new_empty_strided(self.out_shape, self.out_strides)

    def new_scratch(self, x: Tensor) -> Tensor:
        return x.new_empty(self.scratch_bytes, dtype=torch.int8)

    def like_output(self, residual: Tensor) -> Tensor:
        """The kernels read the residual exactly as they write the output."""
        if residual.data_ptr() % 16 or not residual.is_contiguous(memory_format=self.layout):
            return residual.clone(memory_format=self.layout)
        return residual


class InstanceNormPlan(Plan):
    def __init__(self, layer: Layer, x: Tensor, weight: Tensor, tf32_allowed: bool) -> None:
        super().__init__(layer, x, weight, tf32_allowed, statistics=True)
        self.in_pytorch = partial(in_pytorch.conv_instance_norm, layer)
        self.one_pass: jit.Launch | None = None
        if self.blocks and not self._plan_one_pass():
            self._plan_two_passes()
        self.problem_bytes = bytes(self.problem)
        single_launch = self.one_pass is not None and self.pack is None
        small = self.scratch_bytes <= _MOST_KEPT_BYTES
        # The GPU would spend most of such a call waiting for the host.
        self.is_launch_bound = x.is_cuda and single_launch and small

    def _plan_one_pass(self) -> bool:
        """Succeeds if every tile can be on the GPU at the same time."""
        threads, shared_bytes = self.tiling.threads, self.tiling.shared_bytes
        needed = ceil_div(self.blocks, self.gpu.multiprocessors)
        if needed > self.tiling.min_blocks:
            return False
        kernel = self.convolving_kernel("one_pass.cu", "one_pass")
        if needed > kernel.resident_blocks(self.device_index, threads, shared_bytes):
            return False
        self.one_pass = kernel.cooperative[self.blocks, threads, shared_bytes]
        if 0 < self.packing_warps <= _MOST_PIECES_PER_WARP * self.blocks * threads // 32:
            self.problem.packs_first = True
            self.pack = None
        return True

    def _plan_two_passes(self) -> None:
        tiles, finer = self.tiling, self.tiling.for_second_pass()
        first = self.convolving_kernel("first_pass.cu", "first_pass")
        self.first_pass = first[self.blocks, tiles.threads, tiles.shared_bytes]
        second = self.kernel("second_pass.cu", "second_pass", finer)
        self.second_pass = second[self.blocks, finer.threads]
        planes = self.out_shape[0] * self.out_shape[1]
        merge = self.kernel("second_pass.cu", "merge_statistics", finer)
        self.merge = merge[ceil_div(planes, _HELPER_WARPS), 32 * _HELPER_WARPS]

    def run(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,  # moves a plane and its mean alike, so the kernels never see it
        gamma: Tensor | None,
        beta: Tensor | None,
        residual: Tensor | None,
    ) -> Tensor:
        y = self.new_output(x)
        if not self.blocks:
            return y
        gamma = None if gamma is None else gamma.contiguous()
        beta = None if beta is None else beta.contiguous()
        residual = None if residual is None else self.like_output(residual)
        described = self.problem_bytes
        if self.is_launch_bound and not tracing():
            scratch = self._kept_scratch(x)
            arguments = (
                x.data_ptr(),
                weight.data_ptr(),
                0 if gamma is None else gamma.data_ptr(),
                0 if beta is None else beta.data_ptr(),
                0 if residual is None else residual.data_ptr(),
                y.data_ptr(),
                scratch.data_ptr(),
                described,
            )
            self._one_pass_by_address(arguments)
            return y
        scratch = self.new_scratch(x)
        if self.pack:
            self.pack.unchecked(x, weight, scratch, described)
        if self.one_pass:
            self.one_pass.unchecked(x, weight, gamma, beta, residual, y, scratch, described)
            return y
        self.first_pass.unchecked(x, weight, y, scratch, described)
        self.merge.unchecked(scratch, described)
        self.second_pass.unchecked(y, gamma, beta, residual, scratch, described)
        return y

    @cached_property
    def _one_pass_by_address(self) -> Launcher:
        assert self.one_pass
        return self.one_pass._by_address(self.device_index)

    def _kept_scratch(self, x: Tensor) -> Tensor:
        """Spares a small layer an allocation, which takes about half as long as its kernel.

        Launches on one stream never overlap, so single launches can share one stream's scratch.
        A CUDA graph may be replayed on any stream, and needs its own.
        """
        if torch._C._cuda_isCurrentStreamCapturing():
            return self.new_scratch(x)
        key = self.device_index, torch._C._cuda_getCurrentRawStream(self.device_index)
        size, scratch = _scratch_by_stream.get(key, (0, None))
        if scratch is None or size < self.scratch_bytes:
            scratch = self.new_scratch(x)
            _scratch_by_stream[key] = self.scratch_bytes, scratch
        return scratch


class BatchNormPlan(Plan):
    def __init__(self, layer: Layer, x: Tensor, weight: Tensor, tf32_allowed: bool) -> None:
        super().__init__(layer, x, weight, tf32_allowed, statistics=False)
        self.in_pytorch = partial(in_pytorch.conv_batch_norm, layer)
        self.problem_bytes = bytes(self.problem)
        if self.blocks:
            kernel = self.convolving_kernel("batch_norm.cu", "conv_batch_norm")
            self.launch = kernel[self.blocks, self.tiling.threads, self.tiling.shared_bytes]

    def run(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        running_mean: Tensor,
        running_var: Tensor,
        gamma: Tensor | None,
        beta: Tensor | None,
        residual: Tensor | None,
    ) -> Tensor:
        y, scratch = self.new_output(x), self.new_scratch(x)
        if not self.blocks:
            return y
        given = bias, running_mean, running_var, gamma, beta
        vectors = [None if each is None else each.contiguous() for each in given]
        residual = None if residual is None else self.like_output(residual)
        if self.pack:
            self.pack.unchecked(x, weight, scratch, self.problem_bytes)
        self.launch.unchecked(x, weight, *vectors, residual, y, scratch, self.problem_bytes)
        return y
