"""Acts as soon as `numba.cuda` is imported, without making anyone wait for that import.

`wrap` would be too late: `cuda.to_device`, or a signature in `@cuda.jit`, asks for a GPU before it.
"""

import contextlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_NAME = "numba.cuda"


def when_imported(action: Callable[[], None]) -> None:
    if _NAME in sys.modules:
        _act(action)
    else:
        sys.meta_path.insert(0, _Hook(action))


def _act(action: Callable[[], None]) -> None:
    # Numba's simulator, and a version that we do not know, are left as they are. They lack names
    # that we use, and `wrap` reports that to whoever needs them.
    with contextlib.suppress(ImportError, AttributeError):
        action()


class _Hook(importlib.abc.MetaPathFinder):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _NAME or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None:
            self._act_after(spec.loader)
        return spec

    def _act_after(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            sys.meta_path.remove(self)
            _act(self._action)

        loader.exec_module = exec_module
