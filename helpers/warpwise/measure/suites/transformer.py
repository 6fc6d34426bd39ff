"""The kernels between a transformer's matrix products. Each is far larger than any L2 cache."""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise import ops
from warpwise.measure.cases import FP16, Case, Operator, cases
from warpwise.measure.problems import OURS, Problem, pytorch_peers, random_input
from warpwise.measure.tolerance import Tolerance

Function = Callable[..., Tensor]


def _against(ours: Function, theirs: Function, *inputs: Tensor, terms: int = 1) -> Problem:
    return Problem(inputs, theirs, Tolerance(terms), {OURS: lambda: ours, **pytorch_peers(theirs)})


def _image(dtype: torch.dtype, batch: int, channels: int, side: int, layout: str) -> Tensor:
    form = torch.channels_last if layout == "channels-last" else torch.contiguous_format
    return random_input(batch, channels, side, side, dtype=dtype).contiguous(memory_format=form)


def layer_norm(dtype: torch.dtype, rows: int, size: int) -> Problem:
    def theirs(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x, [size], weight, bias)

    x, weight, bias = (random_input(*shape, dtype=dtype) for shape in ([rows, size], *[[size]] * 2))
    return _against(ops.layer_norm, theirs, x, weight, bias, terms=size)


def rms_norm(dtype: torch.dtype, rows: int, size: int) -> Problem:
    def theirs(x: Tensor, weight: Tensor) -> Tensor:
        return F.rms_norm(x, [size], weight, eps=1e-6)

    x, weight = random_input(rows, size, dtype=dtype), random_input(size, dtype=dtype)
    return _against(ops.rms_norm, theirs, x, weight, terms=size)


def group_norm(dtype: torch.dtype, batch: int, channels: int, side: int, layout: str) -> Problem:
    groups = 32

    def ours(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return ops.group_norm(x, groups, weight, bias, silu=True)

    def theirs(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.silu(F.group_norm(x, groups, weight, bias))

    x = _image(dtype, batch, channels, side, layout)
    weight, bias = (random_input(channels, dtype=dtype) for _ in range(2))
    return _against(ours, theirs, x, weight, bias, terms=channels // groups * side * side)


def swiglu(dtype: torch.dtype, tokens: int, size: int) -> Problem:
    """The gate and up are the halves of one projection."""

    def ours(projected: Tensor) -> Tensor:
        return ops.swiglu(*projected.chunk(2, dim=-1))

    def theirs(projected: Tensor) -> Tensor:
        gate, up = projected.chunk(2, dim=-1)
        return F.silu(gate) * up

    return _against(ours, theirs, random_input(tokens, 2 * size, dtype=dtype))


def rope(dtype: torch.dtype, batch: int, heads: int, length: int, dim: int) -> Problem:
    def theirs(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        a, b = x[..., 0::2], x[..., 1::2]
        return torch.stack((a * cos - b * sin, a * sin + b * cos), dim=-1).flatten(-2)

    angles = 3 * random_input(length, dim // 2, dtype=dtype)
    x = random_input(batch, heads, length, dim, dtype=dtype)
    return _against(ops.rope, theirs, x, angles.cos(), angles.sin())


def argmax(dtype: torch.dtype, rows: int, size: int) -> Problem:
    return _against(ops.argmax, lambda x: x.argmax(dim=-1), random_input(rows, size, dtype=dtype))


def upsample(dtype: torch.dtype, batch: int, channels: int, side: int, layout: str) -> Problem:
    return _against(
        lambda x: ops.upsample_nearest(x, 2),
        lambda x: F.interpolate(x, scale_factor=2),
        _image(dtype, batch, channels, side, layout),
    )


def im2col(dtype: torch.dtype, batch: int, channels: int, side: int, layout: str) -> Problem:
    x = _image(dtype, batch, channels, side, layout)
    return _against(lambda x: ops.im2col(x, 3, padding=1), lambda x: F.unfold(x, 3, padding=1), x)


def tokens_to_heads(dtype: torch.dtype, batch: int, heads: int, length: int, dim: int) -> Problem:
    return _against(
        lambda x: ops.tokens_to_heads(x, heads),
        lambda x: x.view(batch, length, heads, dim).transpose(1, 2).contiguous(),
        random_input(batch, length, heads * dim, dtype=dtype),
    )


def copy_rows(dtype: torch.dtype, batch: int, heads: int, length: int, dim: int) -> Problem:
    """New keys, as a projection leaves them, go into the second half of a cache."""

    def ours(keys: Tensor, cache: Tensor) -> Tensor:
        ops.copy_rows(place := cache[:, :, length:], keys.transpose(1, 2))
        return place

    def theirs(keys: Tensor, cache: Tensor) -> Tensor:
        return cache[:, :, length:].copy_(keys.transpose(1, 2))

    keys = random_input(batch, length, heads, dim, dtype=dtype)
    cache = random_input(batch, heads, 2 * length, dim, dtype=dtype)
    return replace(_against(ours, theirs, keys, cache), bytes_moved=2 * keys.nbytes)


def modulate(dtype: torch.dtype, batch: int, tokens: int, size: int) -> Problem:
    x = random_input(batch, tokens, size, dtype=dtype)
    shift, scale = (random_input(batch, 1, size, dtype=dtype) for _ in range(2))
    return _against(ops.modulate, lambda x, shift, scale: x * (1 + scale) + shift, x, shift, scale)


def gated_residual(dtype: torch.dtype, batch: int, tokens: int, size: int) -> Problem:
    x, update = (random_input(batch, tokens, size, dtype=dtype) for _ in range(2))
    gate = random_input(batch, 1, size, dtype=dtype)
    return _against(ops.gated_residual, lambda x, gate, update: x + gate * update, x, gate, update)


def _cases(problem: Callable[..., Problem], names: str, *rows: tuple[int | str, ...]) -> list[Case]:
    sides = "x".join(f"{{{name}}}" for name in names.split() if name != "layout")
    label = sides.replace("{side}", "{side}x{side}") + (", {layout}" if "layout" in names else "")
    return cases(Operator(problem.__name__, problem, label, {}), FP16, names, *rows)


def _in_both_layouts(*sizes: int) -> list[tuple[int | str, ...]]:
    return [(*sizes, "NCHW"), (*sizes, "channels-last")]


_IMAGE, _HEADS = "batch channels side layout", "batch heads length dim"
LESSON = "12a"
CASES = [
    *_cases(layer_norm, "rows size", (32768, 4096)),
    *_cases(rms_norm, "rows size", (32768, 4096), (1048576, 128)),
    *_cases(group_norm, _IMAGE, *_in_both_layouts(64, 512, 64)),
    *_cases(swiglu, "tokens size", (8192, 11008)),
    *_cases(rope, _HEADS, (8, 32, 4096, 128)),
    *_cases(argmax, "rows size", (1024, 151936)),
    *_cases(upsample, _IMAGE, *_in_both_layouts(8, 256, 128)),
    *_cases(im2col, _IMAGE, *_in_both_layouts(16, 64, 128)),
    *_cases(tokens_to_heads, _HEADS, (8, 32, 4096, 128)),
    *_cases(copy_rows, _HEADS, (8, 32, 4096, 128)),
    *_cases(modulate, "batch tokens size", (8, 4096, 4096)),
    *_cases(gated_residual, "batch tokens size", (8, 4096, 4096)),
]
