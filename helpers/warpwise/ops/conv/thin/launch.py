"""The launches of kernels/conv/thin/conv.cu."""

import math
from ctypes import c_int, c_int64
from dataclasses import dataclass

import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit.divmod import FastDivmod, fast_divmod
from warpwise.ops.conv import packing
from warpwise.ops.conv.epilogue import PARTIAL_BYTES, Epilogue
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, in_one_row, sampled, span
from warpwise.ops.conv.thin import cost
from warpwise.ops.conv.thin.tiling import PIECE_BYTES, ThinTiling, pitch, tilings, unit_pieces

_Problem = jit.struct(
    image_stride=c_int64,
    strides=c_int * 3,
    weight_strides=c_int * 4,
    size=c_int * 2,
    padding=c_int * 2,
    out_size=c_int * 2,
    tiles=c_int,
    parts=c_int,
    by_tiles_across=FastDivmod,
)


@dataclass(frozen=True)
class Thin:
    tiles: ThinTiling

    def launches(self, epilogue: Epilogue, x: Tensor) -> int:
        parts = self.tiles.parts(_as_seen(epilogue.layer, x), epilogue.plan.gpu)
        return 2 + self.tiles.merges_apart(parts)

    def launch(self, epilogue: Epilogue, x: Tensor, weight: Tensor) -> None:
        plan, tiles, layer = epilogue.plan, self.tiles, _as_seen(epilogue.layer, x)
        (down, across), parts = tiles.tiles(layer), tiles.parts(layer, plan.gpu)
        image_stride, *strides = packing.strides_of(x, sampled(epilogue.layer))
        geometry = layer.size, layer.padding_before, layer.out_size, down * across, parts
        problem = _Problem(
            image_stride, tuple(strides), weight.stride(), *geometry, fast_divmod(across)
        )
        config = tiles.shares(layer) * parts, tiles.threads, tiles.shared_bytes(layer)
        first, second = _kernels(tiles, layer, _reads_vectors(epilogue.layer, x))
        scratch = plan.empty((layer.planes * parts * PARTIAL_BYTES,), torch.int8)

        raw = None if tiles.recomputes else epilogue.raw
        plan.launch(first[config], x, weight, raw, scratch, problem)
        if merges := tiles.merges_apart(parts):
            epilogue.merge(scratch, parts)
        if tiles.recomputes:
            measured = scratch, epilogue.statistics if merges else None
            norm = epilogue.gamma, epilogue.beta, epilogue.y, layer.eps, int(layer.relu)
            plan.launch(second[config], x, weight, *measured, *norm, problem)
        else:
            epilogue.second_pass()


def times(epilogue: Epilogue, x: Tensor, weight: Tensor) -> dict[Thin, float]:
    """Each way, with its microseconds. There are none for a layer that is not thin."""
    if not _can_run(epilogue.layer, x, weight):
        return {}
    layer, gpu = _as_seen(epilogue.layer, x), epilogue.plan.gpu
    vectors = _reads_vectors(epilogue.layer, x)
    may_recompute = not epilogue.keeps and epilogue.residual is None
    found = tilings(layer, gpu, vectors, may_recompute)
    return {Thin(each): cost.time(each, layer, gpu, vectors) for each in found}


def _can_run(layer: Layer, x: Tensor, weight: Tensor) -> bool:
    """Places in an image have 32 bits."""
    values = span(x) - len(x) * x.stride(0), span(weight), layer.out_channels * layer.out_pixels
    return (
        (layer.groups, layer.upsample) == (1, 1)
        and (x.stride(1) == 1 or not layer.channels_last)
        and max(*values, *layer.padded_size) <= INDEX_LIMIT // 2
    )


def _as_seen(layer: Layer, x: Tensor) -> Layer:
    layer = sampled(layer)
    *_, row, pixel = packing.strides_of(x, layer)
    return in_one_row(layer, row, pixel)


def _reads_vectors(layer: Layer, x: Tensor) -> bool:
    layer = sampled(layer)
    image, channel, row, pixel = packing.strides_of(x, layer)
    alignment = math.gcd(image, row, pixel, layer.in_channels) * x.itemsize
    whole = math.gcd(alignment, x.data_ptr()) % (unit_pieces(layer) * PIECE_BYTES) == 0
    return channel == 1 and whole


def _kernels(tiles: ThinTiling, layer: Layer, vectors: bool) -> list[jit.Kernel]:
    defines = {
        "ELEMENT": layer.dtype,
        "AFFINE": layer.affine_dtype,
        "IN_CHANNELS": layer.in_channels,
        "OUT_CHANNELS": layer.out_channels,
        "FILTER_HEIGHT": layer.filter_size[0],
        "FILTER_WIDTH": layer.filter_size[1],
        "STRIDE_Y": layer.stride[0],
        "STRIDE_X": layer.stride[1],
        "DILATION_Y": layer.dilation[0],
        "DILATION_X": layer.dilation[1],
        "REFLECT": layer.reflect,
        "TILE_CHANNELS": tiles.channels,
        "TILE_ROWS": tiles.rows,
        "TILE_COLUMNS": tiles.columns,
        "WARPS": tiles.warps,
        "MIN_BLOCKS": tiles.min_blocks,
        "PITCH": pitch(layer),
        "READS_VECTORS": vectors,
        "CHANNELS_LAST": layer.channels_last,
        "RUN": tiles.run(layer),
    }
    names = "thin_first_pass", "thin_second_pass"
    return [jit.course_kernel("conv/thin/conv.cu", name, **defines) for name in names]
