"""The operators, and the cache that takes a call straight to its plan."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from warpwise import jit
from warpwise.ops.common import arguments, library
from warpwise.ops.conv import in_pytorch, narrow
from warpwise.ops.conv.layer import Layer, Options, Pair, describe
from warpwise.ops.conv.narrow import NarrowInputPlan, NarrowOutputPlan
from warpwise.ops.conv.plan import BatchNormPlan, InstanceNormPlan, Plan
from warpwise.ops.conv.registration import register

AnyPlan = TypeVar("AnyPlan", bound=Plan)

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
    upsample: int = 1,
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
        upsample: first enlarge x by this factor, as `F.interpolate(x, scale_factor=upsample)` does.
            The enlarged image is never stored.

    The output has x's dtype, and is channels_last if x is. Gradients are recomputed in PyTorch.

    Precision: sums and statistics are float32, and results repeat bit for bit. float16 runs on
    tensor cores on every GPU, and bfloat16 from sm_80 on. So does float32, as TF32, where
    `torch.backends.cudnn` allows that for convolutions, as it does by default. The rest uses
    ordinary float32 arithmetic.

    Speed: if all the output's tiles fit on the GPU at once, the convolution is normalised before it
    leaves the registers. Otherwise it is stored in x's dtype, as PyTorch stores it, and a second
    pass normalises it. x and the weight are read in place if they are channels_last, with a
    multiple of 16 bytes of channels in each group. If not, each call first copies them into that
    layout; only a 1×1 filter in TF32 with a stride of 1 can read contiguous planes as they lie.
    A residual that is not laid out like the output is copied too. Small layers share one scratch
    buffer of at most 8 MiB for each stream, which stays allocated. A large channels_last image of
    very few channels under a large filter, such as RGB under 9×9, has a kernel of its own in half
    precision, which needs no copies.

    Limits: a plane needs two pixels or more. One image may take up to 32 GiB, and one filter
    128 MiB. Groups of few channels (depthwise convolutions) are correct but slow, because each
    group is rounded up to a tile of 32 output channels.
    """
    tensors = x, weight, bias, gamma, beta, residual
    options = stride, padding, dilation, groups, padding_mode, relu, eps, upsample
    if library.needs_dispatcher(tensors):
        return _instance_norm(tensors, options)
    plan = instance_norm_plan(tensors, options)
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
    upsample: int = 1,
) -> Tensor:
    """`conv_instance_norm` with a batch norm in evaluation mode in place of the instance norm.

    `running_mean` and `running_var` are [out channels], of the same dtype as gamma and beta. With
    the statistics known beforehand, any size takes a single pass, and a plane may be one pixel.
    """
    tensors = x, weight, bias, running_mean, running_var, gamma, beta, residual
    options = stride, padding, dilation, groups, padding_mode, relu, eps, upsample
    if library.needs_dispatcher(tensors):
        return _batch_norm(tensors, options)
    plan = _remembered(_plan_batch_norm, tensors, options)
    return jit.with_gradients(plan.run, plan.in_pytorch, *tensors)


def narrow_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int | Pair = 1,
    padding: int | Pair | str = 0,
    dilation: int | Pair = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
) -> Tensor:
    """`conv2d(x, weight, bias)` for a large filter with very few out channels, such as 9×9 to RGB.

    Limits: float16, or bfloat16 from sm_80 on; a filter of 5 to 9 each way; at most 32 out channels
    × filter columns; a stride, dilation and groups of 1. Layouts are as for `conv_instance_norm`.
    """
    tensors = x, weight, bias
    options = stride, padding, dilation, groups, padding_mode, False, 0.0
    if library.needs_dispatcher(tensors):
        return _narrow_conv(tensors, options)
    plan = _remembered(_plan_narrow_conv, tensors, options)
    return jit.with_gradients(plan.run, plan.in_pytorch, *tensors)


def instance_norm_plan(tensors: Any, options: Any) -> InstanceNormPlan | NarrowInputPlan:
    """The plan of `conv_instance_norm`, for its tensors in order and the fields of `Options`."""
    return _remembered(_plan_instance_norm, tensors, options)


def _plan_instance_norm(
    tensors: Any, options: Options, tf32_allowed: bool
) -> InstanceNormPlan | NarrowInputPlan:
    x, weight = tensors[:2]
    layer = _describe_instance_norm(tensors, options)
    plan = InstanceNormPlan(layer, x, weight, tf32_allowed)
    # On a small image, a single launch is worth more than the arithmetic that it wastes.
    if plan.blocks and not plan.one_pass and narrow.has_narrow_input(layer, x):
        return NarrowInputPlan(layer, x, weight)
    return plan


def _plan_narrow_conv(tensors: Any, options: Options, tf32_allowed: bool) -> NarrowOutputPlan:
    x, weight = tensors[:2]
    return NarrowOutputPlan(_describe_narrow_conv(tensors, options), x, weight)


def _plan_batch_norm(tensors: Any, options: Options, tf32_allowed: bool) -> BatchNormPlan:
    x, weight = tensors[:2]
    return BatchNormPlan(_describe_batch_norm(tensors, options), x, weight, tf32_allowed)


def _describe_narrow_conv(tensors: Any, options: Options) -> Layer:
    x, weight, bias = tensors
    return describe(x, weight, bias, {}, None, options)


def _describe_instance_norm(tensors: Any, options: Options) -> Layer:
    x, weight, bias, gamma, beta, residual = tensors
    layer = describe(x, weight, bias, {"gamma": gamma, "beta": beta}, residual, options)
    if layer.out_pixels == 1:
        raise ValueError(
            f"x of shape {list(x.shape)} gives planes of one pixel, which cannot be normalised"
        )
    return layer


def _describe_batch_norm(tensors: Any, options: Options) -> Layer:
    x, weight, bias, mean, variance, gamma, beta, residual = tensors
    arguments.check_floating("running_mean", mean)
    arguments.check_floating("running_var", variance)
    vectors = {"running_mean": mean, "running_var": variance, "gamma": gamma, "beta": beta}
    return describe(x, weight, bias, vectors, residual, options)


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


_instance_norm = register(
    "conv_instance_norm",
    "Tensor x, Tensor weight, Tensor? bias, Tensor? gamma, Tensor? beta, Tensor? residual",
    _describe_instance_norm,
    instance_norm_plan,
    in_pytorch.conv_instance_norm,
)
_batch_norm = register(
    "conv_batch_norm",
    "Tensor x, Tensor weight, Tensor? bias, Tensor running_mean, Tensor running_var, "
    "Tensor? gamma, Tensor? beta, Tensor? residual",
    _describe_batch_norm,
    partial(_remembered, _plan_batch_norm),
    in_pytorch.conv_batch_norm,
)
_narrow_conv = register(
    "narrow_conv",
    "Tensor x, Tensor weight, Tensor? bias",
    _describe_narrow_conv,
    partial(_remembered, _plan_narrow_conv),
    in_pytorch.narrow_conv,
)
