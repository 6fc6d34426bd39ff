"""The convolutions as `torch.ops.warpwise.NAME`, for the calls that need PyTorch's dispatcher."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from warpwise.ops.common import library
from warpwise.ops.conv.layer import Layer, Options, as_pair, check_upsample

_OPTIONS = (
    "SymInt[] stride, SymInt[]? padding, SymInt[] dilation, SymInt groups, str padding_mode, "
    "bool relu, float eps, SymInt upsample"
)
Tensors = Sequence[Any]


def register(
    name: str,
    tensor_schema: str,
    describe: Callable[[Tensors, Options], Layer],
    plan: Callable[[Tensors, Options], Any],
    in_pytorch: Callable[..., Tensor],
) -> Callable[[Tensors, Sequence[Any]], Tensor]:
    """Returns the function to call with the tensors, and the fields of `Options`."""

    def with_kernels(*inputs: Any) -> Tensor:
        tensors, options = _from_schema_types(inputs)
        return plan(tensors, options).run(*tensors)

    def empty_output(*inputs: Any) -> Tensor:
        layer, x = describe(*_from_schema_types(inputs)), inputs[0]
        layout = torch.channels_last if layer.channels_last else torch.contiguous_format
        return torch.empty(layer.out_shape, dtype=x.dtype, device=x.device, memory_format=layout)

    def with_pytorch(*inputs: Any) -> Tensor:
        tensors, options = _from_schema_types(inputs)
        return in_pytorch(describe(tensors, options), *tensors)

    schema = f"({tensor_schema}, {_OPTIONS}) -> Tensor"
    operator = library.register(
        name, with_kernels, schema=schema, fake=empty_output, in_pytorch=with_pytorch
    )
    return lambda tensors, options: operator(*tensors, *_in_schema_types(Options(*options)))


def _in_schema_types(options: Options) -> tuple[Any, ...]:
    """A schema allows an argument one type. There, a padding of None stands for "same"."""
    given = 0 if options.padding == "valid" else options.padding
    return (
        list(as_pair("stride", options.stride, 1)),
        None if given == "same" else list(as_pair("padding", given, 0)),
        list(as_pair("dilation", options.dilation, 1)),
        options.groups,
        options.padding_mode,
        bool(options.relu),
        options.eps,
        check_upsample(options.upsample),
    )


def _from_schema_types(inputs: Sequence[Any]) -> tuple[Tensors, Options]:
    count = len(inputs) - len(Options._fields)
    stride, padding, dilation, *others = inputs[count:]
    padding = "same" if padding is None else tuple(padding)
    return inputs[:count], Options(tuple(stride), padding, tuple(dilation), *others)
