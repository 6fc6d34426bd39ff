"""The benchmark's suites. Each module here lists its CASES, and the LESSON that teaches them."""

import importlib
import pkgutil

from warpwise.measure.cases import Case


def all_cases() -> list[Case]:
    """In the order of the lessons."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    suites = sorted(map(importlib.import_module, names), key=lambda suite: suite.LESSON)
    return [case for suite in suites for case in suite.CASES]
