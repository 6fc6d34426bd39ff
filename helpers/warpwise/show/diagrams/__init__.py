"""The lessons' explanatory diagrams: one module per topic, imported when first named."""

import importlib
import pkgutil
from types import ModuleType


def __dir__() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def __getattr__(topic: str) -> ModuleType:
    if topic not in __dir__():
        raise AttributeError(f"no diagrams on {topic!r}; the topics are {', '.join(__dir__())}")
    return importlib.import_module(f"{__name__}.{topic}")
