"""Keeps the GPU busy while the host checks a capture's guards.

The guards of a network take about 0.1 ms, and nothing in its graph may run before they hold. But
a graph's first steps, its head, often are all our kernels, which change nothing but their own
results. So a call that looks like the last two launches the head at once. If the guards then lead
to that head with those very inputs, its results are used. If not, they are thrown away.
"""

import contextlib
import contextvars
from collections.abc import Callable
from dataclasses import dataclass
from operator import is_
from typing import Any

from torch import Tensor, nn

Head = Callable[..., tuple[Tensor, ...]]


@dataclass(slots=True)
class _Call:
    """A call of a head: the one that was guessed, and later the one that the graph made."""

    head: Head | None = None
    inputs: tuple[Any, ...] = ()
    results: tuple[Tensor, ...] | None = None

    def matches(self, head: Head | None, inputs: tuple[Any, ...]) -> bool:
        return self.head is head and all(map(is_, self.inputs, inputs))


_call = contextvars.ContextVar[_Call]("call")


def call_head(head: Head, *inputs: Any) -> tuple[Tensor, ...]:
    """What a graph does in place of `head(*inputs)`. Nothing of the model may run before it."""
    call = _call.get()
    early = call.results if call.matches(head, inputs) else None
    call.head, call.inputs, call.results = head, inputs, None
    return early or head(*inputs)


class EarlyStart:
    """Guesses the head of one model's next call."""

    def __init__(self) -> None:
        # The last head with its parameters, the form of its x, and whether the one before matched.
        self._last: tuple[_Call, Any, bool] = _Call(), None, False

    def run(self, forward: Callable[[], Any], x: Any) -> Any:
        """`forward()`, which calls the model with x as its first argument."""
        last, last_form, repeats = self._last
        form = (x.shape, x.dtype, x.device) if type(x) is Tensor else None
        call = _Call()
        if repeats and form == last_form and last.head is not None:
            inputs = x, *last.inputs
            with contextlib.suppress(Exception):  # if the guess is right, the graph raises it again
                call = _Call(last.head, inputs, last.head(*inputs))
        token = _call.set(call)
        try:
            return forward()
        finally:
            _call.reset(token)
            self._last = _next_guess(call, x, form, last)


def _next_guess(call: _Call, x: Any, form: Any, last: _Call) -> tuple[_Call, Any, bool]:
    others = call.inputs[1:]
    if call.head is not None and call.results is None and call.inputs[0] is x:
        if last.matches(call.head, others):
            return last, form, True
        if all(isinstance(each, nn.Parameter) for each in others):  # never hold on to a call's data
            return _Call(call.head, others), form, False
    return _Call(), None, False
