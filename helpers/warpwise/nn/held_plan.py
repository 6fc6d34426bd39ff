"""Takes a module's call straight to its launch, if nothing has changed since the last one.

On a small image the GPU spends most of a call waiting for Python. The operator looks at all its
arguments to find their plan. A module can tell more quickly that they are the same as before.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor, float32, is_grad_enabled
from torch._C import _get_fp32_precision_getter, _len_torch_dispatch_stack
from torch._C._dynamo.guards import TensorGuards

from warpwise.jit.target import gpu_of, stand_in
from warpwise.ops.common.library import needs_dispatcher
from warpwise.ops.conv.operators import instance_norm_plan


class HeldPlan:
    """The plan of one convolution and its norm. It holds no values and no addresses: each call
    passes the parameters of the moment, so changing or replacing them needs no notice."""

    __slots__ = ("_held",)

    def __init__(self) -> None:
        self._held: tuple[Any, ...] = None, None, None  # one tuple, so threads see all or none

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldPlan, ()  # a copied or saved module starts afresh

    def run(self, tensors: tuple[Any, ...], options: tuple[Any, ...]) -> Tensor | None:
        """`conv_instance_norm` of its tensors in order, or None unless this is plain inference."""
        if _len_torch_dispatch_stack():
            return None
        x, weight, bias, gamma, beta, residual = tensors
        present = [each for each in tensors if each is not None]
        if is_grad_enabled() and any(each.requires_grad for each in present):
            return None

        # With the tensors' own description, this is all that the checks and the plan depend on.
        key = (
            options,
            stand_in() or x.is_cuda or gpu_of(x.device),  # which GPU, real or emulated
            x.dtype is float32 and _get_fp32_precision_getter("cuda", "conv"),
            (x.data_ptr() % 16, weight.data_ptr() % 16),
            (bias is None, gamma is None, beta is None, residual is None),
        )
        held_key, are_alike, launch = self._held
        if key != held_key or not are_alike(*present):
            if needs_dispatcher(present):
                return None
            launch = instance_norm_plan(tensors, options).run
            self._held = key, _comparer(present), launch
        return launch(*tensors)


def _comparer(tensors: list[Tensor]) -> Callable[..., bool]:
    """Tells in one call whether tensors have these shapes, strides, dtypes and devices.

    It is the check with which torch.compile guards its own graphs.
    """
    shapes: list[Any] = [list(each.shape) for each in tensors]
    strides: list[Any] = [list(each.stride()) for each in tensors]
    return TensorGuards(*tensors, dynamic_dims_sizes=shapes, dynamic_dims_strides=strides).check
