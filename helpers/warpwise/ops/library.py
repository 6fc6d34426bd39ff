"""Registers a kernel as a PyTorch operator, so that torch.compile and torch.export can see it.

    def scale(x: Tensor, factor: float = 1.0) -> Tensor:
        check_floating("x", x)  # torch.compile traces the checks: shapes and dtypes, no pointers
        return _scale(x, float(factor))

    _scale = library.register("scale", _with_kernels, fake=_empty_result, in_pytorch=_with_torch)

A trip through PyTorch's dispatcher takes longer than a small kernel, so only traced calls make it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._C import _is_tracing, _len_torch_dispatch_stack
from torch.compiler import is_dynamo_compiling

from warpwise.jit import gradients


def register(
    name: str,
    kernels: Callable[..., Any],
    *,
    fake: Callable[..., Any],
    in_pytorch: Callable[..., Any] | None = None,
    backward: gradients.Backward | None = None,
) -> Callable[..., Any]:
    """Define `torch.ops.warpwise.<name>`, and return the function to call, with no keywords.

    Args:
        kernels: launches the kernels and returns new tensors, never an input or a view of one.
            Its annotations are the schema: Tensor, int, float, bool, str, torch.dtype, any of
            these `| None`, and list[int]. It has no default values.
        fake: takes the same arguments, and returns empty tensors with the real results' shapes,
            dtypes and strides. It cannot read values or pointers, and sizes may be symbolic.
        in_pytorch: the same function in PyTorch's operations, for autograd to differentiate.
        backward: in its place, `backward(inputs, needed, *output_grads)` gives each input's
            gradient or None. It may launch kernels only through registered operators.

    With neither of the last two, a backward pass through the operator raises an error.
    """
    if in_pytorch is not None:
        backward = partial(gradients.by_recomputing, in_pytorch)
    formula = backward or partial(_no_gradient, name)

    definition = torch.library.custom_op(f"warpwise::{name}", kernels, mutates_args=())
    definition.register_fake(fake)
    definition.register_autograd(
        lambda ctx, *grads: formula(gradients.saved_inputs(ctx), ctx.needs_input_grad, *grads),
        setup_context=lambda ctx, inputs, output: gradients.save_inputs(ctx, inputs),
    )
    operator = getattr(torch.ops.warpwise, name).default

    def call(*inputs: Any) -> Any:
        if is_traced():
            return operator(*inputs)
        if gradients.autograd_is_watching(inputs):
            return gradients.KernelFunction.apply(kernels, formula, *inputs)
        return kernels(*inputs)

    return call


def is_traced() -> bool:
    """Whether PyTorch is recording calls, in which case the tensors may have no memory.

    torch.compile first reads the Python code. All its later stages, and torch.export, watch the
    dispatcher through what PyTorch calls modes. torch.jit.trace has a switch of its own.
    """
    return is_dynamo_compiling() or _len_torch_dispatch_stack() > 0 or _is_tracing()


def _no_gradient(name: str, *arguments: Any) -> gradients.Gradients:
    raise RuntimeError(f"{name} has no gradient: detach its inputs, or call it under no_grad")
