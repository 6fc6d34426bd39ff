"""Gives a forward-only kernel its gradients, by recomputing the same function in PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def with_gradients(
    kernel_fn: Callable[..., Any], torch_fn: Callable[..., Any], *inputs: Any
) -> Any:
    """`kernel_fn(*inputs)`, differentiable as `torch_fn(*inputs)` is.

    Both return a tensor or a tuple of tensors. Inputs that are not tensors pass through.
    """
    if torch.is_grad_enabled():
        for value in inputs:
            if isinstance(value, Tensor) and value.requires_grad:
                return _Recompute.apply(kernel_fn, torch_fn, *inputs)
    return kernel_fn(*inputs)


class _Recompute(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel_fn: Any, torch_fn: Any, *inputs: Any) -> Any:
        ctx.torch_fn = torch_fn
        ctx.others = [None if isinstance(value, Tensor) else value for value in inputs]
        ctx.save_for_backward(*(value if isinstance(value, Tensor) else None for value in inputs))
        return kernel_fn(*inputs)

    @staticmethod
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        differentiating_twice = torch.is_grad_enabled()
        needed = ctx.needs_input_grad[2:]
        with torch.enable_grad():
            # A view of its own for each input: one tensor passed twice gets each share once.
            inputs = [
                other if tensor is None else tensor.view_as(tensor)
                for tensor, other in zip(ctx.saved_tensors, ctx.others, strict=True)
            ]
            result = ctx.torch_fn(*inputs)
        outputs = (result,) if isinstance(result, Tensor) else tuple(result)
        differentiable = [place for place, output in enumerate(outputs) if output.requires_grad]
        if not differentiable:
            return (None,) * len(ctx.needs_input_grad)
        grads = iter(
            torch.autograd.grad(
                [outputs[place] for place in differentiable],
                [value for value, wanted in zip(inputs, needed, strict=True) if wanted],
                [output_grads[place] for place in differentiable],
                allow_unused=True,
                create_graph=differentiating_twice,
            )
        )
        return None, None, *(next(grads) if wanted else None for wanted in needed)
