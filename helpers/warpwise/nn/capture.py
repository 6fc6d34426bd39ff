"""Captures a model's forward with TorchDynamo, the front end of torch.compile.

One trace cannot stand for Python, which may read a flag, call a hook or branch on a value. Dynamo
records a guard for all that a capture assumed, and captures again when one fails. What it cannot
capture, it runs as written between two graphs. We supply the backend, which rewrites each graph.
"""

import contextvars
import itertools
from collections.abc import Callable
from typing import Any

from torch import fx, nn

from warpwise.nn.dynamo import strictly_compiled
from warpwise.nn.rewrite import rewrite

_running = contextvars.ContextVar["Capture | None"]("running", default=None)
_numbers = itertools.count()


class Capture:
    """Calls `kind.forward` through its captured graphs, and reports on each when it first runs."""

    def __init__(self, kind: type[nn.Module], verbose: bool) -> None:
        def forward(self: nn.Module, *arguments: Any, **keywords: Any) -> Any:
            return kind.forward(self, *arguments, **keywords)

        # Dynamo keeps captures with a function's code, so each model needs code of its own.
        forward.__code__ = forward.__code__.replace(co_name=f"forward_{next(_numbers)}")
        self._forward = strictly_compiled(forward, _backend)
        self._verbose = verbose
        self._reported: set[tuple[str, ...]] = set()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        token = _running.set(self)
        try:
            result = self._forward(*arguments, **keywords)
        finally:
            _running.reset(token)
        if not self._reported:
            self.report(("Nothing to replace: found no layers that the kernels compute.",))
        return result

    def report(self, lines: tuple[str, ...]) -> None:
        if lines not in self._reported:
            self._reported.add(lines)
            if self._verbose:
                print("\n".join(lines))


def _backend(captured: fx.GraphModule, example_inputs: list[Any]) -> Callable[..., Any]:
    lines = tuple(rewrite(captured.graph))
    rewritten = fx.GraphModule(captured, captured.graph).forward

    def run(*inputs: Any) -> Any:
        # Models of one class may share a graph, so it reports to whichever is running.
        if lines and (capture := _running.get()):
            capture.report(lines)
        return rewritten(*inputs)

    return run
