"""Plans for layers in which each channel has its own filter (kernels/conv/depthwise.cu)."""

import itertools
import math
from ctypes import c_int
from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, round_up
from warpwise.ops.conv import table
from warpwise.ops.conv.epilogue import PARTIAL_BYTES, Epilogue
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer

_MOST_ROWS_READ = 40  # by one step: they are in registers
_LONGEST_SPAN = 160  # from the first of those to the last: the kernel unrolls it
_MOST_WEIGHT_BYTES = 28 * 1024

# In microseconds, fitted to a sweep of seeded layers on an H200.
_STARTING, _SECOND_PASS = 0.97, 5.0
_STREAMING, _REWRITING = 2.8e-07, 2.7e-07  # for each byte
_BLOCK, _BLOCK_LATENCY, _STEP_LATENCY = 0.47, 0.65, 0.62
_INSTRUCTION, _LOAD, _SCATTERED_LOAD = 0.0017, 0.015, 0.13  # the last over a slab's bytes
_ALONE = 0.8  # a block cannot keep an SM busy by itself

_Geometry = jit.struct(size=c_int * 2, out_size=c_int * 2, padding=c_int * 2)


def is_depthwise(in_channels: int, out_channels: int, groups: int) -> bool:
    """The channels are those of one group."""
    return groups > 1 and in_channels == out_channels == 1


@dataclass(frozen=True)
class Depthwise:
    rows: int  # of outputs, in a thread's step
    thread_steps: int
    slab_bytes: int
    columns: int = 1
    min_blocks: int = 0
    at_once: int = 30
    widest: int = 4

    def shared_out(self, layer: Layer) -> table.Table:
        width = table.widest_vector(layer, self.widest) if layer.channels_last else 1
        steps = ceil_div(layer.out_size[0], self.rows) * ceil_div(layer.out_size[1], self.columns)
        return table.share_out(layer, width, steps, self.thread_steps, self.slab_bytes)

    def launch(self, epilogue: Epilogue, x: Tensor, weight: Tensor) -> None:
        plan, layer = epilogue.plan, epilogue.layer
        shared = self.shared_out(layer)
        two_passes = epilogue.measures and shared.parts > 1
        scratch_bytes = layer.planes * shared.parts * PARTIAL_BYTES
        scratch = plan.empty((scratch_bytes,), torch.int8) if two_passes else None
        kernel = shared.kernel(
            "depthwise.cu",
            "depthwise",
            epilogue.residual is not None,
            FILTER_HEIGHT=layer.filter_size[0],
            FILTER_WIDTH=layer.filter_size[1],
            STRIDE_Y=layer.stride[0],
            STRIDE_X=layer.stride[1],
            DILATION_Y=layer.dilation[0],
            DILATION_X=layer.dilation[1],
            ROWS=self.rows,
            COLUMNS=self.columns,
            MIN_BLOCKS=self.min_blocks or (2 if shared.width > 1 else 4),
            AT_ONCE=self.at_once,
            MEASURES=epilogue.measures,
            REFLECT=layer.reflect,
        )
        plan.launch(
            kernel[shared.blocks, table.THREADS, _weight_bytes(shared)],
            plan.contiguous(x, layer.layout, aligned=True),
            plan.contiguous(weight),
            *epilogue.running,
            *epilogue.inputs,
            epilogue.raw,
            None if two_passes else epilogue.y,
            epilogue.statistics if epilogue.keeps else None,
            scratch,
            layer.eps,
            int(layer.relu),
            _Geometry(layer.size, layer.out_size, layer.padding_before),
            shared.struct,
        )
        if two_passes:
            epilogue.merge(scratch, shared.parts)
            epilogue.second_pass()


def candidates(layer: Layer, gpu: Gpu, measures: bool) -> list[Depthwise]:
    """The best first. There are none for a layer that this kernel cannot run."""
    if not is_depthwise(layer.in_channels, layer.out_channels, layer.groups) or layer.upsample > 1:
        return []
    padded = [
        sum(each)
        for each in zip(layer.size, layer.padding_before, layer.padding_after, strict=True)
    ]
    span = 7 * layer.stride[0] + layer.filter_size[0] * layer.dilation[0]
    if span > _LONGEST_SPAN or layer.groups * (padded[0] + span) * padded[1] > INDEX_LIMIT:
        return []
    tallest = min((8, 7), key=lambda rows: round_up(layer.out_size[0], rows))
    slabs = (8 if layer.taps > 400 else 16, 32, 64, 128) if layer.channels_last else (0,)
    distinct: dict[tuple[int, table.Table], Depthwise] = {}
    for rows, power, slab_bytes in itertools.product((2, 4, tallest), range(7), slabs):
        each = Depthwise(rows, 2**power, slab_bytes)
        shared = each.shared_out(layer)
        if (
            _rows_read(layer, rows) <= _MOST_ROWS_READ
            and _weight_bytes(shared) <= _MOST_WEIGHT_BYTES
        ):
            distinct.setdefault((rows, shared), each)
    return sorted(distinct.values(), key=lambda each: time(each, layer, gpu, measures))


def _rows_read(layer: Layer, rows: int) -> int:
    """The compiler leaves out those that a dilation skips."""
    taps = itertools.product(range(rows), range(layer.filter_size[0]))
    return len({row * layer.stride[0] + tap * layer.dilation[0] for row, tap in taps})


def _weight_bytes(shared: table.Table) -> int:
    return 4 * shared.layer.taps * shared.lines * shared.width


def time(way: Depthwise, layer: Layer, gpu: Gpu, measures: bool) -> float:
    """In microseconds."""
    shared = way.shared_out(layer)
    steps = ceil_div(min(shared.part_steps, shared.steps), shared.lanes)
    loads = _rows_read(layer, way.rows) * layer.filter_size[1]
    slab_bytes = shared.lines * shared.width * layer.dtype.itemsize if layer.channels_last else 128
    load = _LOAD + shared.width * _INSTRUCTION + _SCATTERED_LOAD / slab_bytes
    busy = _BLOCK + steps * (
        loads * load + way.rows * shared.width * (layer.taps + 10) * _INSTRUCTION
    )
    blocks = ceil_div(shared.blocks, gpu.multiprocessors)
    waves = ceil_div(blocks, 2 if shared.width > 1 else 4)
    alone = _BLOCK_LATENCY + steps * _STEP_LATENCY + busy * _ALONE
    moved = layer.planes * (math.prod(layer.size) + layer.out_pixels) * layer.dtype.itemsize
    total = _STARTING + math.hypot(
        blocks * busy, waves * alone, moved * _STREAMING * max(1, 64 / slab_bytes)
    )
    if measures and shared.parts > 1:
        total += _SECOND_PASS + layer.planes * layer.out_pixels * layer.dtype.itemsize * _REWRITING
    return total
