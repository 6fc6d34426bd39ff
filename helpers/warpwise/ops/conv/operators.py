"""The convolutions' signatures, and the checks that differ among them."""

from typing import Any

from torch import Tensor

from warpwise.ops.common import arguments
from warpwise.ops.conv import in_pytorch, launches, narrow
from warpwise.ops.conv.layer import Layer, Options, Pair, describe
from warpwise.ops.conv.registration import Operator, TrainableOperator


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

    The output has x's dtype, and is channels_last if x is.

    Gradients: while autograd records, the convolution is also stored before its norm, with each
    plane's statistics. Our kernels then differentiate the ReLU, the residual and the norm, and a
    depthwise convolution. On Hopper they also give x's gradient for most layers with one group, and
    an NCHW layer keeps a channels-last copy of x. The rest is PyTorch's (cuDNN's). Under
    `create_graph=True`, PyTorch recomputes it all.

    Precision: sums and statistics are float32, and results repeat bit for bit. float16 runs on
    tensor cores on every GPU, and bfloat16 from sm_80 on. So does float32, as TF32, where
    `torch.backends.cudnn` allows that for convolutions, as it does by default. The rest uses
    ordinary float32 arithmetic.

    Speed: if all the output's tiles fit on the GPU at once, or on Hopper those of one plane, the
    convolution is normalised before it leaves the registers. Otherwise it is stored in x's dtype,
    as PyTorch stores it, and a second pass normalises it. x and
    the weight are read in place if they are channels_last, with a multiple of 16 bytes of channels
    in each group. If not, each call first copies them into that layout; only a 1×1 filter in TF32
    with a stride of 1 can read contiguous planes as they lie. A residual that is not laid out like
    the output is copied too. On the default stream, small layers share a workspace of at most
    8 MiB, which stays allocated. Depthwise layers have a kernel of their own. So have layers with
    few channels, which copy nothing, and whose second pass may compute the convolution again.

    Limits: a plane needs two pixels or more. One image may take up to 32 GiB, and one filter
    128 MiB. Other groups of few channels are correct but slow, because each group is rounded up to
    a tile of 32 output channels or more.
    """
    tensors = x, weight, bias, gamma, beta, residual
    options = stride, padding, dilation, groups, padding_mode, relu, eps, upsample
    return instance_norm_operator(tensors, options)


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
    Gradients are recomputed in PyTorch.
    """
    tensors = x, weight, bias, running_mean, running_var, gamma, beta, residual
    options = stride, padding, dilation, groups, padding_mode, relu, eps, upsample
    return batch_norm_operator(tensors, options)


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
    return narrow_operator(tensors, options)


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
    arguments.check_floating_dtype("running_mean", mean)
    arguments.check_floating_dtype("running_var", variance)
    vectors = {"running_mean": mean, "running_var": variance, "gamma": gamma, "beta": beta}
    return describe(x, weight, bias, vectors, residual, options)


instance_norm_operator = TrainableOperator(
    "conv_instance_norm",
    "Tensor x, Tensor weight, Tensor? bias, Tensor? gamma, Tensor? beta, Tensor? residual",
    _describe_instance_norm,
    launches.with_instance_norm,
    in_pytorch.conv_instance_norm,
    keeping=launches.for_training,
)
batch_norm_operator = Operator(
    "conv_batch_norm",
    "Tensor x, Tensor weight, Tensor? bias, Tensor running_mean, Tensor running_var, "
    "Tensor? gamma, Tensor? beta, Tensor? residual",
    _describe_batch_norm,
    launches.with_batch_norm,
    in_pytorch.conv_batch_norm,
)
narrow_operator = Operator(
    "narrow_conv",
    "Tensor x, Tensor weight, Tensor? bias",
    _describe_narrow_conv,
    narrow.with_narrow_output,
    in_pytorch.narrow_conv,
)
