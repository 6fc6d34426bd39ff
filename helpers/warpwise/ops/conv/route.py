"""Which kernels take the gradients of a convolution that is not depthwise, and in which layout.

The rules come from timing seeded layers on an H200. On other GPUs both gradients are cuDNN's.
"""

import math
from typing import NamedTuple

from warpwise.jit import Gpu
from warpwise.ops.conv.layer import INDEX_LIMIT, Layer, Pair

_FEW_CHANNELS = 4
_MOST_FOLDS = 32


class Route(NamedTuple):
    folds: Pair | None = None  # as in kernels/conv/transposed.cu. None: x's gradient is cuDNN's
    transposes: bool = False  # the layer is NCHW, but both gradients read NHWC operands
    unfolds: bool = False  # the weight's gradient is that of the unfolded layer

    def keeps_copy(self, layer: Layer) -> bool:
        """Whether the forward pass keeps its channels-last copy of x, for the weight's gradient."""
        return self.transposes and layer.in_channels > _FEW_CHANNELS


def choose(layer: Layer, gpu: Gpu) -> Route:
    if gpu.capability != 90 or layer.groups > 1:
        return Route()
    (height, width), few = layer.filter_size, layer.in_channels <= _FEW_CHANNELS
    folds = min(layer.stride[0], height), width if few else min(layer.stride[1], width)
    if not _can_transpose(layer, folds):
        return Route()

    # Unless they are channels-last with whole chunks, cuDNN copies its operands for each gradient.
    whole_out = layer.out_channels % layer.chunk_values == 0
    whole = whole_out and layer.in_channels % layer.chunk_values == 0
    if few:
        return Route(folds, not layer.channels_last and whole_out, unfolds=layer.channels_last)
    strided = layer.stride != (1, 1)
    if layer.channels_last:
        cudnn_is_faster = whole and (strided or layer.taps == 1)
    else:
        cudnn_is_faster = not whole and not strided and layer.taps == 1
    return Route() if cudnn_is_faster else Route(folds, not layer.channels_last and whole)


def _can_transpose(layer: Layer, folds: Pair) -> bool:
    for axis in (0, 1):
        reach = (layer.filter_size[axis] - 1) * layer.dilation[axis]
        if layer.padding_before[axis] > reach or min(layer.stride[axis], layer.dilation[axis]) > 1:
            return False
    channels = max(math.prod(folds) * layer.in_channels, layer.out_channels) + layer.chunk_values
    # The kernels count in 32 bits. The gradient's padding can triple each side.
    most_values = channels * math.prod(layer.padded_size) * max(layer.images, 9)
    filter_values = channels * layer.out_channels * layer.taps
    return (
        layer.images > 0
        and math.prod(folds) <= _MOST_FOLDS
        and max(most_values, filter_values, *layer.stride) <= INDEX_LIMIT
    )
