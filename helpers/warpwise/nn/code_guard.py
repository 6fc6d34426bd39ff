"""Notices what Dynamo's guards overlook, above all in torch 2.11: patched classes, os.environ."""

import os
from operator import attrgetter
from types import FunctionType

from torch import nn

_code = attrgetter("__code__")  # IPython's autoreload keeps a function, and replaces its code


class CodeGuard:
    """The methods of a model's classes, and the environment, as they are now."""

    def __init__(self, model: nn.Module) -> None:
        classes = {kind for layer in model.modules() for kind in type(layer).__mro__}
        self._members = [vars(kind) for kind in classes - {nn.Module, object}]
        methods = [
            (members, name, value)
            for members in self._members
            for name, value in members.items()
            if isinstance(value, FunctionType)
        ]
        self._places = [(members, name) for members, name, _ in methods]
        self._methods = [method for *_, method in methods]
        self._state = self._read()

    def holds(self) -> bool:
        return self._read() == self._state

    def _read(self) -> tuple[object, ...]:
        return (
            list(map(len, self._members)),
            [members.get(name) for members, name in self._places],
            list(map(_code, self._methods)),
            # Copying os.environ itself would decode every entry, at every call.
            os.environ._data.copy(),  # type: ignore[attr-defined]
        )
