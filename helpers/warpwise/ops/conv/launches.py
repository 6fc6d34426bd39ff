"""The plans of a convolution with its norm."""

from typing import Any

import torch
from torch import Tensor

from warpwise.jit import Plan
from warpwise.jit.target import stand_in
from warpwise.jit.torch_internals import fp32_precision
from warpwise.ops.conv import choice, packing, route
from warpwise.ops.conv.epilogue import Epilogue
from warpwise.ops.conv.layer import Layer
from warpwise.ops.hopper import switch

Settings = tuple[bool, bool | None]  # whether TF32 is allowed, and the choice of Hopper's kernel


def settings_for(x: Any) -> Settings:
    """Every call comes here, so the GPU is looked at only where it may be an imitation."""
    tf32 = getattr(x, "dtype", None) is torch.float32 and fp32_precision("cuda", "conv") == "tf32"
    if stand_in() and isinstance(x, Tensor) and x.is_cuda and not switch.is_on_hopper(x):
        return tf32, False
    return tf32, switch.current_choice()


def with_instance_norm(plan: Plan, layer: Layer, tensors: Any, settings: Settings) -> Tensor:
    # The bias moves a plane and its mean alike, so the kernels never see it.
    x, weight, _, gamma, beta, residual = tensors
    return convolve(Epilogue(plan, layer, (gamma, beta), residual), x, weight, settings).y


def for_training(plan: Plan, layer: Layer, tensors: Any, settings: Settings) -> tuple[Tensor, ...]:
    """The result, the convolution before its norm, each plane's mean and variance, and x's copy."""
    x, weight, _, gamma, beta, residual = tensors
    if route.choose(layer, plan.gpu).keeps_copy(layer):
        x, weight = _in_channels_last(plan, layer, x, weight, tf32=settings[0])
        x_copy = x
    else:
        x_copy = plan.empty((0,), x.dtype)
    epilogue = Epilogue(plan, layer, (gamma, beta), residual, keeps=True)
    convolve(epilogue, x, weight, settings)
    return epilogue.y, epilogue.raw, epilogue.statistics, x_copy


def _in_channels_last(
    plan: Plan, layer: Layer, x: Tensor, weight: Tensor, tf32: bool
) -> list[Tensor]:
    """The packing that a GEMM would begin with, rounding included, into tensors of their own."""
    copies = [plan.empty(each.shape, each.dtype, torch.channels_last) for each in (x, weight)]
    both = packing.operands(layer, x, weight, 0, 0)
    packing.launch(plan, layer, tf32, (x, weight, *copies), both)
    return copies


def with_batch_norm(plan: Plan, layer: Layer, tensors: Any, settings: Settings) -> Tensor:
    x, weight, bias, mean, variance, gamma, beta, residual = tensors
    epilogue = Epilogue(plan, layer, (gamma, beta), residual, (bias, mean, variance))
    return convolve(epilogue, x, weight, settings).y


def convolve(epilogue: Epilogue, x: Tensor, weight: Tensor, settings: Settings) -> Epilogue:
    if epilogue.layer.images:
        ways = choice.ways(epilogue, x, weight, *settings)
        epilogue.plan.choose(ways[0], lambda: choice.worth_timing(ways)).launch(epilogue, x, weight)
    return epilogue
