"""Playgrounds: sliders that run a kernel again, against PyTorch. One module for each topic.

A module has `sliders()`, which gives each slider's values in order, and `run(**values)`, which
returns something to show. A slider starts at `run`'s default for it, or else at its middle.
"""

import importlib
import inspect
import pkgutil
from typing import Any

from IPython.display import display


def playground(topic: str) -> None:
    """Show a topic's sliders, and a result that is replaced whenever one is let go."""
    import ipywidgets

    topics = [module.name for module in pkgutil.iter_modules(__path__)]
    if topic not in topics:
        raise ValueError(f"no playground on {topic!r}; the topics are {', '.join(topics)}")
    module = importlib.import_module(f"{__name__}.{topic}")
    defaults = inspect.signature(module.run).parameters
    sliders = {
        name: ipywidgets.SelectionSlider(
            options=[(f"{value:,}", value) for value in values],
            value=_start(list(values), defaults[name].default),
            description=name.replace("_", " "),
            continuous_update=False,
            layout={"width": "32em"},
        )
        for name, values in module.sliders().items()
    }

    def run() -> Any:
        return module.run(**{name: slider.value for name, slider in sliders.items()})

    # The first run is not under `with output`. That would swallow an error instead of failing the
    # cell, and nbclient can miss the end of a cell that it captured output from, and wait forever.
    output = ipywidgets.Output()
    output.append_display_data(run())
    display(ipywidgets.VBox([*sliders.values(), output]))

    def refresh(change: Any) -> None:
        with output:
            output.clear_output(wait=True)
            display(run())

    for slider in sliders.values():
        slider.observe(refresh, names="value")


def _start(values: list[Any], default: Any) -> Any:
    return default if default in values else values[len(values) // 2]
