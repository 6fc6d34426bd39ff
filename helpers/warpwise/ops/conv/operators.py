"""The two operators, and the cache that takes a call straight to its plan."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from warpwise import jit
from warpwise.ops import arguments
from warpwise.ops.conv.layer import Options, Pair, describe
from warpwise.ops.conv.plan import BatchNormPlan, InstanceNormPlan

AnyPlan = TypeVar("AnyPlan", InstanceNormPlan, BatchNormPlan)

_conv_flags = torch.backends.cudnn.conv  # type: ignore[attr-defined]

_MOST_PLANS = 1024
_plans: dict[Any, Any] = {}


def conv_instance_norm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    stride: int | Pair = 1,
    padding: int | Pair | str = 0,
    dilation: int | Pair = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
    relu: bool = True,
    residual: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`relu(instance_norm(conv2d(x, weight, bias)) * gamma + beta + residual)`, fused.

    Args:
        x: [batch, channels, height, width] in float32, float16 or bfloat16, with any strides.
        weight: [out channels, channels / groups, filter height, filter width], of x's dtype.
        bias: [out channels], of x's dtype. The norm subtracts it again, so it is never read.
        gamma, beta: [out channels], both of x's dtype or both float32.
        stride, padding, dilation, groups: as for `torch.nn.Conv2d`, "same" and "valid" included.
        padding_mode: "zeros" or "reflect".
        relu: whether to end with a ReLU. It comes after the residual is added.
        residual: of the output's shape and x's dtype.
        eps: added to each plane's variance.

    The output has x's dtype, and is channels_last if x is. Gradients are recomputed in PyTorch.

    Precision: sums and statistics are float32, and results repeat bit for bit. float16 runs on
    tensor cores on every GPU, and bfloat16 from sm_80 on. So does float32, as TF32, where
    `torch.backends.cudnn` allows that for convolutions, as it does by default. The rest uses
    ordinary float32 arithmetic.

    Speed: if all the output's tiles fit on the GPU at once, the convolution is normalised before it
    leaves the registers. Otherwise it is stored in x's dtype, as PyTorch stores it, and a second
    pass normalises it. x and the weight are read in place if they are channels_last, with a
    multiple of 16 bytes of channels in each group. If not, each call first copies them into that
    layout. A residual that is not laid out like the output is copied too. Small layers share one
    scratch buffer of at most 8 MiB for each stream, which stays allocated.

    Limits: a plane needs two pixels or more. One image may take up to 32 GiB, and one filter
    128 MiB. Groups of few channels (depthwise convolutions) are correct but slow, because each
    group is rounded up to a tile of 32 output channels.
    """
    tensors = x, weight, bias, gamma, beta, residual
    options = stride, padding, dilation, groups, padding_mode, relu, eps
    plan = _remembered(_plan_instance_norm, tensors, options)
    return jit.with_gradients(plan.run, plan.in_pytorch, *tensors)


def conv_batch_norm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    stride: int | Pair = 1,
    padding: int | Pair | str = 0,
    dilation: int | Pair = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
    relu: bool = True,
    residual: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """`conv_instance_norm` with a batch norm in evaluation mode in place of the instance norm.

    `running_mean` and `running_var` are [out channels], of the same dtype as gamma and beta. With
    the statistics known beforehand, any size takes a single pass, and a plane may be one pixel.
    """
    tensors = x, weight, bias, running_mean, running_var, gamma, beta, residual
    options = stride, padding, dilation, groups, padding_mode, relu, eps
    plan = _remembered(_plan_batch_norm, tensors, options)
    return jit.with_gradients(plan.run, plan.in_pytorch, *tensors)


def _plan_instance_norm(tensors: Any, options: Options, tf32_allowed: bool) -> InstanceNormPlan:
    x, weight, bias, gamma, beta, residual = tensors
    layer = describe(x, weight, bias, {"gamma": gamma, "beta": beta}, residual, options)
    if layer.out_pixels == 1:
        raise ValueError(
            f"x of shape {list(x.shape)} gives planes of one pixel, which cannot be normalised"
        )
    return InstanceNormPlan(layer, x, weight, tf32_allowed)


def _plan_batch_norm(tensors: Any, options: Options, tf32_allowed: bool) -> BatchNormPlan:
    x, weight, bias, mean, variance, gamma, beta, residual = tensors
    arguments.check_floating("running_mean", mean)
    arguments.check_floating("running_var", variance)
    vectors = {"running_mean": mean, "running_var": variance, "gamma": gamma, "beta": beta}
    layer = describe(x, weight, bias, vectors, residual, options)
    return BatchNormPlan(layer, x, weight, tf32_allowed)


def _remembered(
    make: Callable[[Any, Options, bool], AnyPlan], tensors: tuple[Any, ...], options: Any
) -> AnyPlan:
    """The plan for a call. Its key holds all that the checks and the plan look at, and no data."""
    x, weight = tensors[0], tensors[1]
    tf32_allowed = False
    try:
        tf32_allowed = x.dtype is torch.float32 and _conv_flags.fp32_precision == "tf32"
        key = [make, options, tf32_allowed, jit.gpu_of(x.get_device()).name]
        key += x.stride(), weight.stride(), x.data_ptr() % 16, weight.data_ptr() % 16
        for each in tensors:
            key += (None,) if each is None else (each.shape, each.dtype, each.device)
        plan = _plans.get(tuple(key))
    except (AttributeError, TypeError):
        # A wrong argument, which the checks will name, or a list, which cannot be part of a key.
        return make(tensors, Options(*options), tf32_allowed)
    if plan is None:
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        plan = _plans[tuple(key)] = make(tensors, Options(*options), tf32_allowed)
    return plan
