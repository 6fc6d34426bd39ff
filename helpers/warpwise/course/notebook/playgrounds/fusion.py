"""gelu(x * w + b), fused and not, at any size."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise import jit, show
from warpwise.course.notebook import lesson
from warpwise.fusion import fuse


def _gelu_layer(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.gelu(x * w + b, approximate="tanh")


_fused = fuse(_gelu_layer)
_multiply, _add = fuse(torch.mul), fuse(torch.add)
_gelu = fuse(lambda x: F.gelu(x, approximate="tanh"))


def _three_kernels(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return _gelu(_add(_multiply(x, w), b))


def sliders() -> dict[str, list[int]]:
    powers = lesson.size(gpu=range(8, 27, 2), emulated=range(4, 17, 2))
    return {"size": [2**power for power in powers]}


def run(size: int) -> show.Html | show.Picture:
    x, w, b = (torch.randn(size, device=jit.default_device()) for _ in range(3))
    lesson.assert_close(_fused(x, w, b), _gelu_layer(x.double(), w.double(), b.double()))
    candidates: dict[str, Callable[..., Tensor]] = {
        "PyTorch": _gelu_layer,
        "ours, as three kernels": _three_kernels,
        "fused": _fused,
    }
    return lesson.compare(candidates, x, w, b, bytes_moved=4 * x.nbytes)
