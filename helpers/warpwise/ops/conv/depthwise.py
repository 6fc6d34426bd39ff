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
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, Pair

_MOST_ROWS_READ = 40  # by one step: they are in registers
_LONGEST_SPAN = 160  # from the first of those to the last: the kernel unrolls it
_MOST_TAPS_UNROLLED, _MOST_ROWS_UNROLLED = 49, 17  # with several columns, all the loops are
_MOST_WEIGHT_BYTES = 28 * 1024

# In microseconds, fitted to a sweep of seeded layers on an H200.
_STARTING, _SECOND_PASS = 1.57, 3.25
_STREAMING, _REWRITING = 2.49e-07, 2.5e-07  # for each byte
_BLOCK, _BLOCK_LATENCY, _STEP_LATENCY = 0.43, 0.66, 0.315
_LONG_CODE = 0.0556  # and more where the loops over several columns are unrolled
_PRODUCT, _OUTPUT, _CONVERSION = 0.000989, 0.00581, 0.00545
_LOAD, _SCATTERED_LOAD = 0.0147, 0.00579  # the second over a slab's bytes
_REWRITTEN_VECTOR, _OWN_VECTOR = 9.63e-07, 0.0473  # in a second pass; and by a thread of the first
_PART_OF_A_PIXEL = 38.1  # the bytes that a slab wastes, where it has only that
_REREADING = 4.27e-07  # a byte that a block wrote, and no longer finds in the cache
_PLANE = 0.00126  # a block of merge.cu
_ALONE = 0.765  # a block cannot keep an SM busy by itself

_Geometry = jit.struct(size=c_int * 2, out_size=c_int * 2, padding=c_int * 2)


def is_depthwise(in_channels: int, out_channels: int, groups: int) -> bool:
    """The channels are those of one group."""
    return groups > 1 and in_channels == out_channels == 1


@dataclass(frozen=True)
class Depthwise:
    rows: int  # of outputs, in a thread's step
    thread_steps: int
    slab_bytes: int
    columns: int = 1  # of outputs, in a thread's step

    def width(self, layer: Layer) -> int:
        """A thread's channels. With several columns it has the registers for only two."""
        return (
            table.widest_vector(layer, 4 if self.columns == 1 else 2) if layer.channels_last else 1
        )

    def min_blocks(self, layer: Layer) -> int:
        """Per SM: the compiler must leave registers for so many."""
        if self.columns == 1:
            return 2 if self.width(layer) > 1 else 4
        return 2 if self.rows * self.columns * self.width(layer) > 16 else 3

    def shared_out(self, layer: Layer) -> table.Table:
        steps = ceil_div(layer.out_size[0], self.rows) * ceil_div(layer.out_size[1], self.columns)
        return table.share_out(layer, self.width(layer), steps, self.thread_steps, self.slab_bytes)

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
            MIN_BLOCKS=self.min_blocks(layer),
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
    slabs = (8 if layer.taps > 400 else 16, 32, 64, 128, 256) if layer.channels_last else (0,)
    distinct: dict[tuple[Pair, table.Table], Depthwise] = {}
    for (rows, columns), power, slab_bytes in itertools.product(_steps(layer), range(7), slabs):
        each = Depthwise(rows, 2**power, slab_bytes, columns)
        shared = each.shared_out(layer)
        if (
            _lines_read(layer, rows, axis=0) <= _MOST_ROWS_READ
            and _weight_bytes(shared) <= _MOST_WEIGHT_BYTES
        ):
            distinct.setdefault(((rows, columns), shared), each)
    return sorted(distinct.values(), key=lambda each: time(each, layer, gpu, measures))


def _steps(layer: Layer) -> list[Pair]:
    """The rows and columns of outputs that a thread could take at a time."""
    tallest = min((8, 7), key=lambda rows: round_up(layer.out_size[0], rows))
    steps = [(2, 1), (4, 1), (tallest, 1)]
    is_small = layer.taps <= _MOST_TAPS_UNROLLED and max(*layer.stride, *layer.dilation) <= 2
    # A 3x3 filter on wide vectors waits for memory, and would lose by narrower ones.
    gains = layer.taps > 9 or table.widest_vector(layer, 4) < 4
    if layer.channels_last and is_small and gains:
        wide = (4, 4), (tallest, 4 // table.widest_vector(layer, 2))
        steps += [each for each in wide if _lines_read(layer, each[0], 0) <= _MOST_ROWS_UNROLLED]
    return steps


def _lines_read(layer: Layer, outputs: int, axis: int) -> int:
    """The rows, or the columns, of x. The compiler leaves out those that a dilation skips."""
    taps = itertools.product(range(outputs), range(layer.filter_size[axis]))
    return len({output * layer.stride[axis] + tap * layer.dilation[axis] for output, tap in taps})


def _weight_bytes(shared: table.Table) -> int:
    return 4 * shared.layer.taps * shared.lines * shared.width


def time(way: Depthwise, layer: Layer, gpu: Gpu, measures: bool) -> float:
    """In microseconds."""
    shared = way.shared_out(layer)
    steps = ceil_div(min(shared.part_steps, shared.steps), shared.lanes)
    loads = _lines_read(layer, way.rows, axis=0) * _lines_read(layer, way.columns, axis=1)
    slab_bytes = shared.lines * shared.width * layer.dtype.itemsize if layer.channels_last else 128
    load = _LOAD + shared.width * _CONVERSION + _SCATTERED_LOAD / slab_bytes
    outputs = way.rows * way.columns * shared.width
    busy = _BLOCK + steps * (loads * load + outputs * (layer.taps * _PRODUCT + _OUTPUT))
    blocks = ceil_div(shared.blocks, gpu.multiprocessors)
    waves = ceil_div(blocks, way.min_blocks(layer))
    latency = _BLOCK_LATENCY + (way.columns > 1) * _LONG_CODE
    alone = latency + steps * _STEP_LATENCY + busy * _ALONE
    moved = layer.planes * (math.prod(layer.size) + layer.out_pixels) * layer.dtype.itemsize
    wasted = _PART_OF_A_PIXEL * (layer.channels_last and shared.slabs > 1)
    streaming = moved * _STREAMING * (1 + wasted / slab_bytes)
    total = _STARTING + math.hypot(blocks * busy, waves * alone, streaming)
    if not measures:
        return total
    if shared.parts == 1:  # the block normalises its own planes, with few threads to hide latency
        evicted = max(layer.out_bytes - gpu.l2_bytes / 4, 0)
        vectors = waves * steps * way.rows * way.columns
        return total + vectors * _OWN_VECTOR + evicted * _REREADING * (1 + wasted / slab_bytes)
    rewritten = layer.planes * layer.out_pixels / table.widest_vector(layer, 8)
    rewriting = layer.out_bytes * _REWRITING + rewritten * _REWRITTEN_VECTOR
    return total + _SECOND_PASS + layer.planes * _PLANE + rewriting
