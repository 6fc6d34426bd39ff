"""Checks that the operators share. Each error names the argument at fault.

An optional argument that is None passes every check but `check_floating`.
"""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

# The dtypes that the operators take, and what the kernels call them.
CUDA_TYPES = {torch.float32: "float", torch.float16: "__half", torch.bfloat16: "__nv_bfloat16"}


def check_floating(name: str, tensor: Tensor) -> None:
    """For an operator's main input: a float32, float16 or bfloat16 tensor on a GPU or the CPU."""
    if tensor is None:
        raise _not_a_tensor(name, tensor)
    check_dtype(name, tensor, CUDA_TYPES)
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"{name} must be on a CUDA device or the CPU, not on {tensor.device}")


def check_dtype(name: str, tensor: Tensor | None, allowed: Collection[torch.dtype]) -> None:
    if tensor is None:
        return
    if not isinstance(tensor, Tensor):
        raise _not_a_tensor(name, tensor)
    if tensor.dtype not in allowed:
        choices = " or ".join(str(dtype) for dtype in dict.fromkeys(allowed))
        raise TypeError(f"{name} must be {choices}, not {tensor.dtype}")


def check_dimensions(name: str, tensor: Tensor | None, dimensions: Sequence[str]) -> None:
    """`dimensions` names them, such as ("batch", "channels", "height", "width")."""
    if tensor is None:
        return
    if not isinstance(tensor, Tensor):
        raise _not_a_tensor(name, tensor)
    if tensor.ndim != len(dimensions):
        raise ValueError(
            f"{name} must have shape [{', '.join(dimensions)}], not {list(tensor.shape)}"
        )


def check_shape(name: str, tensor: Tensor | None, shape: Sequence[int]) -> None:
    if tensor is None:
        return
    if not isinstance(tensor, Tensor):
        raise _not_a_tensor(name, tensor)
    if tensor.shape != tuple(shape):
        raise ValueError(f"{name} must have shape {list(shape)}, not {list(tensor.shape)}")


def check_same_device(name: str, tensor: Tensor | None, main_name: str, main: Tensor) -> None:
    if tensor is None:
        return
    if not isinstance(tensor, Tensor):
        raise _not_a_tensor(name, tensor)
    if tensor.device != main.device:
        raise ValueError(f"{name} is on {tensor.device}, but {main_name} is on {main.device}")


def _not_a_tensor(name: str, value: object) -> TypeError:
    return TypeError(f"{name} must be a torch.Tensor, not {type(value).__name__}")
