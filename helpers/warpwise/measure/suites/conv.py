"""Convolution + instance norm + ReLU, as a function and as a module."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import warpwise.nn
from warpwise import ops
from warpwise.jit.rounding import ceil_div
from warpwise.measure.cases import BOTH, Operator, cases
from warpwise.measure.problems import OURS, Problem, pytorch_peers, random_input
from warpwise.measure.tolerance import Tolerance


def conv(
    dtype: torch.dtype, inputs: int, outputs: int, side: int, taps: int, stride: int
) -> Problem:
    """Half precision is channels_last, weights too; float32 is NCHW, with TF32 where it exists."""
    layout = torch.contiguous_format if dtype == torch.float32 else torch.channels_last
    x = random_input(1, inputs, side, side, dtype=dtype).contiguous(memory_format=layout)
    weight = random_input(outputs, inputs, taps, taps, dtype=dtype) / (inputs * taps * taps) ** 0.5
    weight = weight.contiguous(memory_format=layout)
    gamma, beta = random_input(2, outputs, dtype=dtype)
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
        {OURS: lambda: ours, **pytorch_peers(block), "cudnn": lambda: convolve},
        parts=("cudnn",),
        flops=2 * weight.numel() * ceil_div(side, stride) ** 2,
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
            **pytorch_peers(nn.Sequential(layer, norm, nn.ReLU())),
        },
        flops=functional.flops,
        tf32=functional.tf32,
    )


_LABEL = "{inputs}>{outputs}, {side} px, {taps}x{taps}, stride {stride}"
CONV = Operator("conv", conv, _LABEL, {"inputs": 8, "outputs": 8, "side": 1})
CONV_MODULE = Operator("conv_module", conv_module, _LABEL, {})

_SIZES = "inputs outputs side taps stride"
_SMALL = (64, 64, 64, 3, 1), (128, 128, 32, 3, 1), (256, 64, 64, 1, 1)
_LARGE = (64, 128, 128, 3, 2), (128, 128, 128, 3, 1), (64, 64, 256, 3, 1)
LESSON = "09"
CASES = [*cases(CONV, BOTH, _SIZES, *_SMALL, *_LARGE), *cases(CONV_MODULE, BOTH, _SIZES, *_SMALL)]
