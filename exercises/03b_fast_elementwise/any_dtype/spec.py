import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.course.checker.follow_ups import beyond_a_fixed_grid
from warpwise.course.checker.inputs import evenly_spaced, every_magnitude
from warpwise.course.spec import KernelSpec, Output


def arguments(shape: tuple[int, ...], dtype: torch.dtype, limit: float = 6) -> dict[str, Any]:
    count = math.prod(shape)
    x = evenly_spaced(count, limit) if limit < math.inf else every_magnitude(count, dtype)
    return {"x": x.to(dtype).view(shape), "y": Output(shape, dtype=dtype)}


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
        # exp overflows at 11.1 in float16, and at 88.7 in the other two.
        {"shape": (43, 7), "dtype": torch.float16, "limit": 100},
        {"shape": (3, 5, 301), "dtype": torch.float32, "limit": 100},
        {"shape": (64,), "dtype": torch.bfloat16, "limit": math.inf},
    ],
    follow_up=beyond_a_fixed_grid(lambda count: [{"shape": (count,), "dtype": torch.float32}]),
    large=[{"shape": (2**24,), "dtype": dtype} for dtype in (torch.bfloat16, torch.float16)],
    hints=[
        "Put `template <typename T>` above the kernel, and make both pointers point to T.",
        "Convert on the way in with float(x[i]), and on the way out with T(...).",
        'In launch, a dict can map x.dtype to "float", "__half" or "__nv_bfloat16". The kernel '
        'is then module[f"silu<{name}>"].',
    ],
)
