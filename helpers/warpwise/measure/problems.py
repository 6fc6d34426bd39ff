"""The benchmark's problems: inputs, a float64 reference, and each way to compute the result."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import warpwise.nn
from warpwise import ops
from warpwise.fusion import fuse
from warpwise.measure.tolerance import Tolerance

OURS = "warpwise"
_LARGEST_DENSE_SCORES = 2**32  # bytes


class Unsuitable(Exception):
    """A peer cannot run this problem; the text says why."""


@dataclass(frozen=True)
class Problem:
    inputs: tuple[Tensor, ...]
    reference: Callable[..., Tensor]  # gets the inputs in float64
    tolerance: Tolerance
    # Each makes the function to time. Those with a name in `parts` do only part of the job.
    contenders: dict[str, Callable[[], Callable[..., Tensor]]]
    parts: tuple[str, ...] = ()
    flops: float = 0  # 0 where memory is the limit
    tf32: bool = False


def _random(*shape: int, dtype: torch.dtype) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    torch.compiler.reset()  # so that no case runs code that was specialised for another
    return torch.compile(function, dynamic=False)


def _pytorch_peers(function: Callable[..., Tensor]) -> dict[str, Callable[[], Any]]:
    return {"eager": lambda: function, "compile": lambda: _compiled(function)}


def fusion(dtype: torch.dtype, elements: int) -> Problem:
    def gelu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
        return F.gelu(x * w + b, approximate="tanh")

    inputs = tuple(_random(elements, dtype=dtype) for _ in range(3))
    return Problem(inputs, gelu, Tolerance(), {OURS: lambda: fuse(gelu), **_pytorch_peers(gelu)})


def instance_norm(dtype: torch.dtype, batch: int, channels: int, side: int) -> Problem:
    # Without a weight and a bias, eager PyTorch would pass over cuDNN for a slower kernel.
    def normalize(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.instance_norm(x, weight=weight, bias=bias)

    def copy(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return x.clone()

    weight, bias = (_random(channels, dtype=dtype) for _ in range(2))
    return Problem(
        (_random(batch, channels, side, side, dtype=dtype), weight, bias),
        normalize,
        Tolerance(terms=side * side),
        {OURS: lambda: ops.instance_norm, **_pytorch_peers(normalize), "copy": lambda: copy},
        parts=("copy",),
    )


def conv(
    dtype: torch.dtype, inputs: int, outputs: int, side: int, taps: int, stride: int
) -> Problem:
    """Half precision is channels_last, weights too; float32 is NCHW, with TF32 where it exists."""
    layout = torch.contiguous_format if dtype == torch.float32 else torch.channels_last
    x = _random(1, inputs, side, side, dtype=dtype).contiguous(memory_format=layout)
    weight = _random(outputs, inputs, taps, taps, dtype=dtype) / (inputs * taps * taps) ** 0.5
    weight = weight.contiguous(memory_format=layout)
    gamma, beta = _random(2, outputs, dtype=dtype)
    geometry: dict[str, Any] = {"stride": stride, "padding": taps // 2}

    def convolve(x: Tensor, weight: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return F.conv2d(x, weight, **geometry)

    def block(x: Tensor, weight: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return F.relu(F.instance_norm(F.conv2d(x, weight, **geometry), weight=gamma, bias=beta))

    def ours(x: Tensor, weight: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return ops.conv_instance_norm(x, weight, None, gamma, beta, **geometry)

    tf32 = dtype == torch.float32 and torch.cuda.get_device_capability() >= (8, 0)
    return Problem(
        (x, weight, gamma.clone(), beta.clone()),
        block,
        Tolerance(terms=weight[0].numel(), through="tf32" if tf32 else dtype),
        {OURS: lambda: ours, **_pytorch_peers(block), "cudnn": lambda: convolve},
        parts=("cudnn",),
        flops=2 * weight.numel() * (-(-side // stride)) ** 2,
        tf32=tf32,
    )


def conv_module(dtype: torch.dtype, **sizes: int) -> Problem:
    """The same block as layers of a model, where the host's time counts."""
    functional = conv(dtype, **sizes)
    x, *parameters = functional.inputs
    shape = sizes["inputs"], sizes["outputs"], sizes["taps"], sizes["stride"], sizes["taps"] // 2
    layer, norm = nn.Conv2d(*shape, bias=False), nn.InstanceNorm2d(sizes["outputs"], affine=True)
    layer.weight, norm.weight, norm.bias = map(nn.Parameter, parameters)
    return Problem(
        (x,),
        lambda x: functional.reference(x, *(each.double() for each in parameters)),
        functional.tolerance,
        {
            OURS: lambda: warpwise.nn.FusedConvInstanceNormReLU.from_layers(layer, norm),
            **_pytorch_peers(nn.Sequential(layer, norm, nn.ReLU())),
        },
        flops=functional.flops,
        tf32=functional.tf32,
    )


def attention(
    dtype: torch.dtype, batch: int, heads: int, length: int, dim: int, window: int
) -> Problem:
    def visible(queries: Tensor, keys: Tensor) -> Tensor:
        return (queries - keys).abs() <= window

    positions = torch.arange(length, device="cuda")

    def mask() -> Tensor:
        return visible(positions[:, None], positions)

    def in_bands(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        bands = []
        for start in range(0, length, 512):
            rows, keys = (
                slice(start, start + 512),
                slice(max(start - window, 0), start + 512 + window),
            )
            seen = visible(positions[rows, None], positions[keys])
            bands.append(_dense(q[:, :, rows], k[:, :, keys], v[:, :, keys], hidden=~seen))
        return torch.cat(bands, dim=2)

    def dense() -> Callable[..., Tensor]:
        if (size := batch * heads * length**2 * dtype.itemsize) > _LARGEST_DENSE_SCORES:
            raise Unsuitable(f"its scores alone would take {size / 2**30:.0f} GiB")
        return functools.partial(_dense, hidden=~mask())

    def flex() -> Callable[..., Tensor]:
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        blocks = create_block_mask(lambda b, h, i, j: visible(i, j), None, None, length, length)
        return functools.partial(_compiled(flex_attention), block_mask=blocks)

    def flash() -> Callable[..., Tensor]:
        if dtype == torch.float32:
            raise Unsuitable("it has no float32 kernel")
        return functools.partial(_flash, window=window)

    pairs = length * (2 * window + 1) - window * (window + 1)
    return Problem(
        tuple(_random(batch, heads, length, dim, dtype=dtype) for _ in range(3)),
        in_bands,
        Tolerance(terms=2 * window + 1 + dim, through=dtype),
        {
            OURS: lambda: functools.partial(ops.window_attention, window=window),
            "dense": dense,
            "sdpa": lambda: functools.partial(F.scaled_dot_product_attention, attn_mask=mask()),
            "flex": flex,
            "flash": flash,
        },
        flops=4 * batch * heads * dim * pairs,
    )


def _dense(q: Tensor, k: Tensor, v: Tensor, hidden: Tensor) -> Tensor:
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    return scores.masked_fill_(hidden, -torch.inf).softmax(dim=-1) @ v


def _flash(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    """PyTorch's own FlashAttention-2, which takes [batch, length, heads, dim] with any strides."""
    length = q.shape[2]
    output, *_ = torch.ops.aten._flash_attention_forward(
        *(each.transpose(1, 2) for each in (q, k, v)),
        cum_seq_q=None,
        cum_seq_k=None,
        max_q=length,
        max_k=length,
        dropout_p=0.0,
        is_causal=False,
        return_debug_mask=False,
        window_size_left=window,
        window_size_right=window,
    )
    return output.transpose(1, 2)


def matmul(dtype: torch.dtype, m: int, n: int, k: int) -> Problem:
    inputs = _random(m, k, dtype=dtype), _random(k, n, dtype=dtype)
    contenders: dict[str, Any] = {OURS: lambda: ops.matmul, "cublas": lambda: torch.matmul}
    return Problem(inputs, torch.matmul, Tolerance(terms=k), contenders, flops=2 * m * n * k)
