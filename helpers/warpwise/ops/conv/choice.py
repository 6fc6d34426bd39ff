"""Lists the ways to compute a layer, the one that should be fastest first."""

from collections.abc import Hashable
from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise.jit import Gpu
from warpwise.ops.conv import depthwise, narrow, packing, portable, problem, tiling, unfold
from warpwise.ops.conv.depthwise import Depthwise
from warpwise.ops.conv.epilogue import Epilogue
from warpwise.ops.conv.hopper import cost, launch
from warpwise.ops.conv.hopper.tiling import HopperTiling, tilings
from warpwise.ops.conv.layer import sampled
from warpwise.ops.conv.narrow import NarrowTiling
from warpwise.ops.conv.tiling import Tiling

_MOST_TIMED = 20
# In microseconds. A launch costs the host far more than the GPU, and in eager mode a small layer
# waits for the host. So each counts for more here than a CUDA graph would show.
_LAUNCH, _ON_THE_HOST = 1.77, 1.0
_TENSOR_MAPS = 0.7  # the host's too
_PACKING, _UNFOLDING = 2.74e-07, 3.92e-07  # for each byte that they read or write
_PACKING_WARP = 0.000808  # however few channels it finds
_SMALL_LAYER = 14.0


@dataclass(frozen=True)
class Gemm:
    """An implicit GEMM, of the layer itself or of its unfolded form."""

    tiles: Tiling | HopperTiling
    unfolds: bool

    def launch(self, epilogue: Epilogue, x: Tensor, weight: Tensor) -> None:
        layer = sampled(epilogue.layer)
        if self.unfolds:
            x, weight = unfold.operands(epilogue.plan, layer, x, weight)
            layer = unfold.unfolded(layer)
        if isinstance(self.tiles, Tiling):
            portable.launch(self.tiles, epilogue, layer, x, weight)
        else:
            launch.launch(self.tiles, epilogue, layer, x, weight)


Way = Gemm | Depthwise | NarrowTiling


def ways(
    epilogue: Epilogue, x: Tensor, weight: Tensor, tf32_allowed: bool, hopper: bool | None
) -> list[Way]:
    layer, gpu = epilogue.layer, epilogue.plan.gpu
    if direct := depthwise.candidates(layer, gpu, epilogue.measures):
        return [*direct]
    tensor_cores = tiling.uses_tensor_cores(layer.dtype, gpu, tf32_allowed)
    on_hopper = hopper is not False and tensor_cores and launch.can_run(layer, gpu)
    times: dict[Gemm, float] = {}
    for unfolds in (False, True) if unfold.suits(layer, x, weight) else (False,):
        form = _Form(epilogue, gpu, x, weight, unfolds)
        found = form.on_hopper() if on_hopper else {}
        times |= found if found and hopper else found | form.portable(tensor_cores)
    ranked: list[Way] = [*sorted(times, key=times.__getitem__)]
    if epilogue.measures and narrow.has_narrow_input(layer, x, gpu) and not (on_hopper and hopper):
        # On a small image, a single launch is worth more than the arithmetic that it may waste.
        is_small = times[min(times, key=times.__getitem__)] < _SMALL_LAYER
        ranked.insert(on_hopper or is_small, narrow.choose(gpu))
    return ranked


def worth_timing(ranked: list[Way]) -> list[Way]:
    """Most of Hopper's tilings differ only a little from a better one."""

    def kind(way: Way) -> Hashable:
        if isinstance(way, Gemm) and isinstance(tiles := way.tiles, HopperTiling):
            width = tiles.cut.positions // 64
            schedule = tiles.two_passes, tiles.splits, tiles.reads_planes
            return way.unfolds, width, tiles.consumers, tiles.workers, schedule
        return way

    firsts: dict[Hashable, Way] = {}
    for way in ranked:
        firsts.setdefault(kind(way), way)
    return [*firsts.values()][:_MOST_TIMED]


class _Form:
    """A layer and its operands as a GEMM would get them. Times are in microseconds."""

    def __init__(
        self, epilogue: Epilogue, gpu: Gpu, x: Tensor, weight: Tensor, unfolds: bool
    ) -> None:
        layer, self.unfolding = sampled(epilogue.layer), 0.0
        if unfolds:
            layer, x_bytes = unfold.unfolded(layer), x.nbytes
            x, weight = unfold.descriptions(layer)
            self.unfolding = _LAUNCH + _ON_THE_HOST + (x_bytes + x.nbytes) * _UNFOLDING
        self.layer, self.gpu, self.x, self.weight, self.unfolds = layer, gpu, x, weight, unfolds
        self.measures, self.keeps = epilogue.measures, epilogue.keeps
        self.has_residual = epilogue.residual is not None

    def portable(self, tensor_cores: bool) -> dict[Gemm, float]:
        layer, gpu = self.layer, self.gpu
        tf32 = tensor_cores and layer.dtype == torch.float32
        pointwise = tf32 and problem.is_pointwise(layer, self.x, self.weight)
        in_place = packing.steps_in_place(self.x, layer) is not None
        return {
            Gemm(each, self.unfolds): self._preparing(in_place or each.pointwise, _LAUNCH)
            + tiling.time(each, layer, gpu, self.measures, self.keeps)
            for each in tiling.candidates(layer, gpu, tensor_cores, pointwise)
        }

    def on_hopper(self) -> dict[Gemm, float]:
        layer, gpu = launch.as_seen(self.layer, self.x), self.gpu
        times: dict[Gemm, float] = {}
        in_place = packing.steps_for_tma(self.x, self.layer) is not None
        for planes in (False, True) if launch.can_read_planes(self.layer, self.x) else (False,):
            preparing = self._preparing(in_place or planes, _LAUNCH + _ON_THE_HOST)
            copies = not (in_place or planes), not packing.is_packed(self.weight, self.layer)
            pitches = packing.pitches_for_tma(layer, copies)
            times |= {
                Gemm(each, self.unfolds): preparing
                + _TENSOR_MAPS
                + cost.time(each, layer, gpu, pitches, self.measures, self.has_residual)
                + _ON_THE_HOST * (2 * each.two_passes + (each.splits > 1))
                for each in tilings(layer, gpu, self.measures, planes)
            }
        return times

    def _preparing(self, reads_x_in_place: bool, launch: float) -> float:
        layer, nowhere = self.layer, packing.NOWHERE
        copies_x, copies_weight = not reads_x_in_place, not packing.is_packed(self.weight, layer)
        if not (copies_x or copies_weight):
            return self.unfolding
        x_bytes = 16 * layer.images * packing.packed_steps(layer)[0]
        moved = (
            copies_x * (1 + layer.sampling[1]) * x_bytes + copies_weight * 2 * self.weight.nbytes
        )
        places = (0 if copies else nowhere for copies in (copies_x, copies_weight))
        warps = packing.warps(layer, *packing.operands(layer, self.x, self.weight, *places))
        return self.unfolding + launch + max(moved * _PACKING, warps * _PACKING_WARP)
