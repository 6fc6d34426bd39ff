from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.spec import KernelSpec, Output


def arguments(shape: tuple[int, ...], dtype: torch.dtype, scale: float = 2.0) -> dict[str, Any]:
    return {"x": (scale * torch.randn(shape)).to(dtype), "y": Output(shape, dtype=dtype)}


def reference(x: Tensor) -> dict[str, Tensor]:
    return {"y": F.silu(x)}


spec = KernelSpec(
    title="One kernel for three dtypes",
    arguments=arguments,
    reference=reference,
    small=[
        {"shape": (37,), "dtype": torch.float32},
        {"shape": (37,), "dtype": torch.float16},
        {"shape": (7, 43), "dtype": torch.bfloat16},
        {"shape": (7, 43), "dtype": torch.float16, "scale": 100.0},
    ],
    large=[{"shape": (2**24,), "dtype": dtype} for dtype in (torch.bfloat16, torch.float16)],
    hints=[
        "Put `template <typename T>` above the kernel, and make both pointers point to T.",
        "Convert on the way in with float(x[i]), and on the way out with T(...).",
        'In launch, a dict can map x.dtype to "float", "__half" or "__nv_bfloat16". The kernel '
        'is then module[f"silu<{name}>"].',
    ],
)
