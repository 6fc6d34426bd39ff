"""Lists the ways to compute a layer, the one that should be fastest first."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from warpwise.jit import Gpu
from warpwise.ops.conv import depthwise, packing, portable, problem, tiling, unfold
from warpwise.ops.conv.depthwise import Depthwise
from warpwise.ops.conv.epilogue import Epilogue
from warpwise.ops.conv.hopper import cost, launch
from warpwise.ops.conv.hopper.tiling import HopperTiling, tilings
from warpwise.ops.conv.layer import Layer, sampled
from warpwise.ops.conv.thin import launch as thin
from warpwise.ops.conv.thin.launch import Thin
from warpwise.ops.conv.tiling import Tiling

_MOST_TIMED = 20
_WORTH_A_COPY = 1.5  # a tiling further behind the best is not weighed again with the weight copied
# In microseconds. A launch costs the host far more than the GPU, and in eager mode a small layer
# waits for the host. So each counts for more here than a CUDA graph would show.
_LAUNCH, _ON_THE_HOST = 1.77, 1.0
_TENSOR_MAPS = 0.7  # the host's too
_PACKING, _UNFOLDING = 2.74e-07, 3.92e-07  # for each byte that they read or write
_PACKING_WARP = 0.000808  # however few channels it finds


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


Way = Gemm | Depthwise | Thin


def ways(
    epilogue: Epilogue, x: Tensor, weight: Tensor, tf32_allowed: bool, hopper: bool | None
) -> list[Way]:
    if direct := depthwise.candidates(epilogue.layer, epilogue.plan.gpu, epilogue.measures):
        return [*direct]
    times = _times(epilogue, x, weight, tf32_allowed, hopper)
    return sorted(times, key=times.__getitem__)


def _times(
    epilogue: Epilogue, x: Tensor, weight: Tensor, tf32_allowed: bool, hopper: bool | None
) -> dict[Way, float]:
    layer, gpu = epilogue.layer, epilogue.plan.gpu
    tensor_cores = tiling.uses_tensor_cores(layer.dtype, gpu, tf32_allowed)
    on_hopper = hopper is not False and tensor_cores and launch.can_run(layer, gpu)
    times: dict[Way, float] = {}
    if tensor_cores and epilogue.measures and not (on_hopper and hopper):
        for way, time in thin.times(epilogue, x, weight).items():
            times[way] = time + _ON_THE_HOST * (way.launches(epilogue, x) - 1)
    for unfolds in (False, True) if unfold.suits(layer, x, weight) else (False,):
        form = _Form(epilogue, gpu, x, weight, unfolds)
        found = form.on_hopper() if on_hopper else {}
        times |= found if found and hopper else found | form.portable(tensor_cores)
    return times


def worth_timing(ranked: list[Way]) -> list[Way]:
    """Most of Hopper's tilings differ only a little from a better one."""

    def kind(way: Way) -> Hashable:
        if isinstance(way, Gemm) and isinstance(tiles := way.tiles, HopperTiling):
            width = tiles.cut.positions // 64
            schedule = tiles.two_passes, tiles.splits, tiles.reads_planes, tiles.copies
            return way.unfolds, width, tiles.consumers, tiles.workers, schedule
        if isinstance(way, Thin):
            return way.tiles.channels, way.tiles.warps, way.tiles.warp_pixels, way.tiles.recomputes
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

    def portable(self, tensor_cores: bool) -> dict[Way, float]:
        layer, gpu = self.layer, self.gpu
        tf32 = tensor_cores and layer.dtype == torch.float32
        pointwise = tf32 and problem.is_pointwise(layer, self.x, self.weight)
        copies_x = packing.steps_in_place(self.x, layer) is None
        copies_weight = not packing.is_packed(self.weight, layer)
        return {
            Gemm(each, self.unfolds): self._preparing(
                (copies_x and not each.pointwise, copies_weight), _LAUNCH
            )
            + tiling.time(each, layer, gpu, self.measures, self.keeps)
            for each in tiling.candidates(layer, gpu, tensor_cores, pointwise)
        }

    def on_hopper(self) -> dict[Way, float]:
        layer, gpu = launch.as_seen(self.layer, self.x), self.gpu
        times: dict[Way, float] = {}
        for planes in (False, True) if launch.can_read_planes(self.layer, self.x) else (False,):
            gathers = planes and launch.must_gather(layer, self.x)
            found = [*tilings(layer, gpu, self.measures, planes, gathers)]
            for copies in launch.copies_to_choose_from(self.layer, self.x, self.weight, planes):
                preparing = self._preparing(copies, _LAUNCH + _ON_THE_HOST)
                found = [replace(each, copies=copies) for each in found]
                spent = [preparing + self._hopper_time(each, layer) for each in found]
                times |= {Gemm(each, self.unfolds): t for each, t in zip(found, spent, strict=True)}
                limit = _WORTH_A_COPY * min(spent, default=0)
                found = [each for each, t in zip(found, spent, strict=True) if t < limit]
        return times

    def _hopper_time(self, tiles: HopperTiling, layer: Layer) -> float:
        host = _TENSOR_MAPS + _ON_THE_HOST * (2 * tiles.two_passes + (tiles.splits > 1))
        return host + cost.time(tiles, layer, self.gpu, self.measures, self.has_residual)

    def _preparing(self, copies: packing.Copies, launch: float) -> float:
        layer, nowhere, (copies_x, copies_weight) = self.layer, packing.NOWHERE, copies
        if not (copies_x or copies_weight):
            return self.unfolding
        x_bytes = 16 * layer.images * packing.packed_steps(layer)[0]
        moved = (
            copies_x * (1 + layer.sampling[1]) * x_bytes + copies_weight * 2 * self.weight.nbytes
        )
        places = (0 if each else nowhere for each in copies)
        warps = packing.warps(layer, *packing.operands(layer, self.x, self.weight, *places))
        return self.unfolding + launch + max(moved * _PACKING, warps * _PACKING_WARP)
