"""Instance normalisation: `choice` picks one of the `paths`, which `forward` launches."""

import torch
from torch import Tensor

from warpwise.ops.common import library
from warpwise.ops.common.arguments import (
    check_dtype,
    check_eps,
    check_floating,
    check_same_device,
    check_shape,
)
from warpwise.ops.instance_norm.backward import gradients
from warpwise.ops.instance_norm.forward import normalize, result_strides


def instance_norm(
    x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Give every plane x[n, c] mean 0 and variance 1, then scale and shift it by its channel.

        y[n, c] = (x[n, c] - mean) / sqrt(variance + eps) * weight[c] + bias[c]

    This is `torch.nn.functional.instance_norm` without running statistics. It runs the kernels in
    kernels/instance_norm/: on the GPU for CUDA tensors, and on the emulator for CPU tensors.

    Args:
        x: [batch, channels, ...] with one or more further dimensions; float32, float16 or bfloat16.
        weight: [channels], in x's dtype or float32. None means 1.
        bias: [channels], in x's dtype or float32. None means 0.
        eps: added to the variance, which is the biased one. Zero or more.

    Returns:
        A new tensor with x's shape and dtype: channels-last if x's channels are its innermost
        dimension, and otherwise contiguous.

    Raises:
        TypeError: an argument has the wrong type or dtype.
        ValueError: a tensor has the wrong shape or device, or eps is negative.

    Speed and limits:
        - Contiguous and channels-last tensors are read where they lie, at any alignment. Any other
          view costs a copy first.
        - A contiguous x is read once if a plane fits in the GPU's shared memory: 2.4 MB on a T4,
          and 30 MB on an H100. Larger planes are read twice, and so are large planes of a tensor
          small enough to stay in the L2 cache, and most channels-last images of more than a few
          thousand pixels.
        - Arithmetic is float32, on distances from the plane's first value, so a large mean costs no
          accuracy. A plane's squared distances must sum to less than float32's 3e38.
        - A NaN or an infinity spoils its own plane only. A plane of one value gives the bias, where
          PyTorch raises an error. Results repeat bit for bit.
        - The backward kernels read x and the incoming gradient once if a contiguous plane has up to
          16,384 values, and otherwise twice. The gradient is first copied if it is not laid out as
          the result is. Under `create_graph=True`, the norm is recomputed in PyTorch instead.
    """
    _check_arguments(x, weight, bias, eps)
    return _operator(x, weight, bias, float(eps))


def _check_arguments(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> None:
    check_floating("x", x)
    if x.ndim < 3:
        raise ValueError(
            f"x must have shape [batch, channels, ...] with 3 or more dimensions, "
            f"not {list(x.shape)}"
        )
    if weight is not None:
        _check_per_channel("weight", weight, x)
    if bias is not None:
        _check_per_channel("bias", bias, x)
    check_eps(eps)


def _check_per_channel(name: str, tensor: Tensor, x: Tensor) -> None:
    check_dtype(name, tensor, (x.dtype, torch.float32))
    check_shape(name, tensor, (x.size(1),))
    check_same_device(name, tensor, "x", x)


def _with_kernels(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    return normalize((x, weight, bias), eps)


def _empty_result(x: Tensor, *others: object) -> Tensor:
    return x.new_empty_strided(x.shape, result_strides(x))


def _with_torch(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    planes = x.flatten(2).float()
    planes = planes - planes[..., :1].detach()
    y = torch.nn.functional.layer_norm(planes, planes.shape[2:], eps=eps)
    if weight is not None:
        y = y * weight[:, None]
    if bias is not None:
        y = y + bias[:, None]
    return y.to(x.dtype).reshape(x.shape)


_operator = library.register(
    "instance_norm", _with_kernels, fake=_empty_result, in_pytorch=_with_torch, backward=gradients
)
