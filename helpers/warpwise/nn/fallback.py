"""Decides whether a module runs our kernels or PyTorch's operators, and says when it falls back."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator

from torch import Tensor, nn
from torch._C import _are_functorch_transforms_active, _is_tracing
from torch.compiler import is_compiling

from warpwise.jit.target import why_no_gpu

_emulating = contextvars.ContextVar("emulating", default=False)


class FallbackWarning(UserWarning):
    """A `ww.nn` module ran PyTorch's operators in place of the course's kernels.

    To forbid that: `warnings.simplefilter("error", ww.nn.FallbackWarning)`.
    """


@contextlib.contextmanager
def emulated() -> Iterator[None]:
    """Inside this block, `ww.nn` modules run their kernels on CPU tensors, in the emulator."""
    token = _emulating.set(True)
    try:
        yield
    finally:
        _emulating.reset(token)


class FusedModule(nn.Module):
    """A module with two ways to compute the same result."""

    _warned_of: frozenset[str] = frozenset()

    def _with_kernels(self, x: Tensor) -> Tensor:
        """Like the operators, raises TypeError or ValueError for a case that it cannot run."""
        raise NotImplementedError

    def _with_pytorch(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        if is_compiling():  # torch.compile and torch.export want PyTorch's operators
            return self._with_pytorch(x)
        reason = _why_no_kernels(x)
        if reason is None:
            try:
                return self._with_kernels(x)
            except (TypeError, ValueError) as refusal:
                reason = str(refusal)
        # PyTorch goes first, so that an input that is simply wrong gets an error and no warning.
        result = self._with_pytorch(x)
        if reason not in self._warned_of or _fallback_is_an_error():
            message = f"{type(self).__name__} is using PyTorch's operators: {reason}"
            # Python shows a text from one line only once, however many modules give it.
            warnings.warn(message, FallbackWarning, stacklevel=1)
            self._warned_of |= {reason}
        return result


def _why_no_kernels(x: Tensor) -> str | None:
    if not isinstance(x, Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    if _is_tracing() or _are_functorch_transforms_active():
        return "torch.jit.trace and torch.func cannot see into the kernels"
    if x.is_cuda:
        return why_no_gpu()
    if not x.is_cpu:
        return f"x is on {x.device}"
    if not _emulating.get():
        return "x is on the CPU. To run the kernels in the emulator, use `with ww.emulated():`"
    return None


def _fallback_is_an_error() -> bool:
    """An earlier warning must not let a module slip past a filter that was set since."""
    return any(
        action == "error" and category is FallbackWarning
        for action, _, category, _, _ in warnings.filters
    )
