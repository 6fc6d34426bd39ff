"""The launches of kernels/conv/hopper/conv.cu, and its tensor maps."""

import math
from ctypes import c_float, c_int, c_int64
from enum import IntEnum
from typing import Any

import torch
from torch import Tensor

from warpwise import jit
from warpwise.emulator import Tiling
from warpwise.jit import Plan
from warpwise.jit.divmod import FastDivmod, fast_divmod
from warpwise.jit.tensor_maps import AnyBoxes, TensorMap
from warpwise.ops.conv import packing
from warpwise.ops.conv.epilogue import PARTIAL_BYTES, Epilogue
from warpwise.ops.conv.hopper.tiling import BLOCK_PIXELS, LONGEST_STEP, HopperTiling
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, in_one_row
from warpwise.ops.conv.packing import Copies
from warpwise.ops.conv.problem import STATISTICS_BYTES, Scratch

_COUNTER_BYTES = 32
_Problem = jit.struct(
    y=c_int * 6,
    x=c_int * 6,
    output=c_int * 5,
    depth=c_int * 2,
    tiles=c_int * 3,
    split=c_int * 2,
    team=c_int,
    divisors=FastDivmod * 7,
    stages=c_int * 4,
    workers=c_int * 2,
    weights_stay=c_int,
    merged_at=c_int64,
    counters_at=c_int64,
    splits_at=c_int64,
    mode=c_int,
    eps=c_float,
    relu=c_int,
)


class _Mode(IntEnum):
    FIRST_PASS, ONE_PASS, RUNNING = range(3)


def can_run(layer: Layer, gpu: jit.Gpu) -> bool:
    """TMA can neither reflect nor repeat pixels. Places in an image, and tiles, have 32 bits."""
    padded = layer.groups * (layer.out_channels + 128) * (layer.out_pixels + 1024)
    return (
        gpu.capability == 90
        and not layer.reflect
        and layer.upsample == 1
        and max(layer.stride) <= LONGEST_STEP
        and max(padded, layer.images * padded // 512) <= INDEX_LIMIT
    )


def can_read_planes(layer: Layer, x: Tensor) -> bool:
    """Whether kernels/conv/hopper/planes.cuh suits the layer."""
    return (
        (layer.dtype, layer.taps, layer.out_size) == (torch.float32, 1, layer.size)
        and layer.stride == layer.sampling == (1, 1)
        and x.is_contiguous()
        and packing.steps_for_tma(x, layer) is None
    )


def must_gather(layer: Layer, x: Tensor) -> bool:
    """Whether TMA cannot load those planes: its rows start on 16 bytes."""
    return bool(layer.out_pixels % layer.chunk_values or x.data_ptr() % 16)


def copies_to_choose_from(layer: Layer, x: Tensor, weight: Tensor, planes: bool) -> list[Copies]:
    """A weight that TMA could read in place may yet be worth a copy, which aligns its rows."""
    of_x = packing.steps_for_tma(x, layer) is None and not planes
    if not packing.is_packed(weight, layer):
        return [(of_x, True)]
    is_aligned = layer.tap_chunks % 8 == 0 or layer.tap_chunks in (2, 4)
    return [(of_x, False)] if is_aligned else [(of_x, False), (of_x, True)]


def as_seen(layer: Layer, x: Tensor) -> Layer:
    *_, row, pixel = packing.steps_for_tma(x, layer) or packing.packed_steps(layer)
    return in_one_row(layer, row, pixel)


def launch(
    tiling: HopperTiling, epilogue: Epilogue, layer: Layer, x: Tensor, weight: Tensor
) -> None:
    """`layer` is the one that x and the weight make, which may be an unfolded one."""
    plan, seen, cut = epilogue.plan, as_seen(layer, x), tiling.cut
    operands = *_maps(plan, tiling, layer, x, weight), x if tiling.gathers else None
    team = tiling.team(epilogue.measures)
    workers = tiling.workers_in_grid(seen, plan.gpu, epilogue.measures)

    places = Scratch()
    if team > 1 or tiling.two_passes:
        places.reserve(layer.planes * cut.pixel_tiles * PARTIAL_BYTES)
    merged_at = counters_at = 0
    if team > 1:
        merged_at = places.reserve(layer.planes * STATISTICS_BYTES)
        counters_at = places.reserve(workers // team * 4 * tiling.consumers * _COUNTER_BYTES)
    splits_at = places.reserve((tiling.splits - 1) * tiling.tiles(seen) * tiling.accumulator_bytes)
    scratch = plan.empty((places.bytes,), torch.int8) if places.bytes else None
    kernel = _kernel(tiling, epilogue, seen)
    config = (
        min(workers, plan.gpu.multiprocessors),
        tiling.threads,
        tiling.workers * tiling.worker_bytes,
    )
    start = (kernel.cooperative if team > 1 or tiling.splits > 1 else kernel)[config]

    problem = _problem(tiling, seen, workers, team)
    problem.merged_at, problem.counters_at = merged_at, counters_at
    problem.splits_at = splits_at
    if tiling.two_passes:
        problem.mode = _Mode.FIRST_PASS
        plan.launch(start, *operands, *[None] * 7, epilogue.raw, None, scratch, problem)
        epilogue.merge(scratch, cut.pixel_tiles)
        epilogue.second_pass()
    else:
        problem.mode = _Mode.ONE_PASS if epilogue.measures else _Mode.RUNNING
        problem.relu = layer.relu
        raw, statistics = (epilogue.raw, epilogue.statistics) if epilogue.keeps else (None, None)
        inputs = *epilogue.running, *epilogue.inputs
        plan.launch(start, *operands, *inputs, raw, epilogue.y, statistics, scratch, problem)


def _kernel(tiling: HopperTiling, epilogue: Epilogue, seen: Layer) -> jit.Kernel:
    layer, cut, stage_taps = epilogue.layer, tiling.cut, tiling.rings.stage_taps
    return jit.course_kernel(
        "conv/hopper/conv.cu",
        "conv_on_hopper",
        ELEMENT=layer.dtype,
        AFFINE=layer.affine_dtype,
        POSITIONS=cut.positions,
        IMAGES=cut.images,
        SLOT=cut.slot,
        TILE_CHANNELS=tiling.channels,
        STAGE_Y=stage_taps[0],
        STAGE_X=stage_taps[1],
        UNEVEN=cut.stages(stage_taps) * math.prod(stage_taps) > cut.y.taps * cut.x.taps,
        ROW_BYTES=tiling.row_bytes,
        LAST_BYTES=tiling.last_bytes(seen),
        SPLIT_K=tiling.splits > 1,
        READS_PLANES=tiling.reads_planes,
        GATHERS=tiling.gathers,
        CHANNELS_LAST=layer.channels_last,
        VECTOR_STORES=layer.stores_vectors,
        HAS_RESIDUAL=epilogue.residual is not None and not tiling.two_passes,
        KEEPS_RAW=epilogue.keeps and not tiling.two_passes,
    )


def _problem(tiling: HopperTiling, layer: Layer, workers: int, team: int) -> Any:
    cut, rings, tiles = tiling.cut, tiling.rings, tiling.tiles(layer)
    counts = cut.tiles_in_strip, cut.pixel_tiles, tiling.channel_tiles(layer), layer.groups, team
    return _Problem(
        y=(*cut.y, cut.y.dilation * cut.pitch),
        x=(*cut.x, cut.x.dilation),
        output=(layer.images, layer.groups, layer.out_channels, *layer.out_size),
        depth=(layer.in_channels, tiling.slices(layer)),
        divisors=tuple(map(fast_divmod, (cut.pitch, *counts, tiles))),
        tiles=(cut.strip_width, tiles * tiling.splits, cut.pixel_tiles),
        split=(tiles, tiling.split_slices(layer)),
        team=team,
        stages=(tiling.patch_bytes, tiling.patch_room, rings.patch_stages, rings.weight_stages),
        workers=(workers, tiling.worker_bytes),
        weights_stay=rings.weights_stay,
        eps=layer.eps,
    )


def _maps(
    plan: Plan, tiling: HopperTiling, layer: Layer, x: Tensor, weight: Tensor
) -> tuple[TensorMap, TensorMap]:
    (height, width), copies = as_seen(layer, x).size, tiling.copies
    steps = None if copies[0] else packing.steps_for_tma(x, layer)
    pitch, tap = tiling.pitches(layer)
    x, weight = packing.for_tma(plan, layer, x, weight, copies, (pitch, tap))
    image, group, row, pixel = steps or packing.packed_steps(layer, pitch)
    cut, size, taps = tiling.cut, layer.dtype.itemsize, layer.filter_size
    rows, columns = tiling.rings.stage_taps

    def mapped(tensor: Tensor, chunks: int, *dimensions: tuple[int, int, int, int]) -> TensorMap:
        """For each but the channels: its size, stride in chunks, length in a box, and step."""
        sizes, strides, lengths, steps = zip(*dimensions, strict=True)
        layout = Tiling(
            size,
            (chunks * layer.chunk_values, *sizes),
            tuple(16 * (each if n > 1 else 1) for n, each in zip(sizes, strides, strict=True)),
            (tiling.row_bytes // size, *(n * step for n, step in zip(lengths, steps, strict=True))),
            swizzle=tiling.row_bytes,
            steps=(1, *steps),
            tf32=layer.dtype == torch.float32,
        )
        return TensorMap(tensor, AnyBoxes(layout))

    of_weight = mapped(
        weight,
        tap,
        (layer.out_channels, layer.taps * tap, tiling.channels, 1),
        (taps[1], tap, columns, cut.x.period if columns > 1 else 1),
        (taps[0], taps[1] * tap, rows, cut.y.period if rows > 1 else 1),
        (layer.groups, layer.out_channels * layer.taps * tap, 1, 1),
    )
    if tiling.gathers:
        return of_weight, of_weight
    if tiling.reads_planes:
        return _map_of_planes(tiling, layer, x), of_weight
    return mapped(
        x,
        pitch,
        (width, pixel, cut.pitch, cut.x.stride),
        (height, row, cut.rows, cut.y.stride),
        (layer.groups, group, 1, 1),
        (layer.images, image, cut.images, 1),
    ), of_weight


def _map_of_planes(tiling: HopperTiling, layer: Layer, x: Tensor) -> TensorMap:
    plane = 4 * layer.out_pixels
    group = layer.in_channels * plane
    shape = layer.out_pixels, layer.in_channels, 1, layer.groups, layer.images
    strides = plane, group, group, layer.groups * group
    box = BLOCK_PIXELS, tiling.row_bytes // 4, 1, 1, 1
    return TensorMap(x, AnyBoxes(Tiling(4, shape, strides, box, tf32=True)))
