import importlib
import pkgutil

import ipywidgets
import pytest

from warpwise.course.notebook import playgrounds
from warpwise.course.notebook.playgrounds import fusion

TOPICS = [module.name for module in pkgutil.iter_modules(playgrounds.__path__)]


@pytest.mark.parametrize("end", [0, -1], ids=["lowest", "highest"])
@pytest.mark.parametrize("topic", TOPICS)
def test_the_sliders_extremes(device, monkeypatch, topic, end):
    monkeypatch.setenv("WARPWISE_DEVICE", device)
    module = importlib.import_module(f"{playgrounds.__name__}.{topic}")
    shown = module.run(**{name: values[end] for name, values in module.sliders().items()})
    assert "PyTorch" in shown.text


def test_it_runs_at_once_and_again_when_a_slider_moves(monkeypatch):
    shown, stored = [], []
    monkeypatch.setattr(playgrounds, "display", shown.append)
    monkeypatch.setattr(ipywidgets.Output, "append_display_data", lambda _, x: stored.append(x))
    monkeypatch.setattr(fusion, "sliders", lambda: {"size": [1, 2, 3]})
    monkeypatch.setattr(fusion, "run", lambda size: size)
    playgrounds.playground("fusion")
    (widget,) = shown  # a first result that the widget had to capture could hang nbclient
    assert stored == [2]
    widget.children[0].value = 3
    assert shown[1:] == [3]


def test_an_unknown_topic_lists_the_known_ones():
    with pytest.raises(ValueError, match="fusion"):
        playgrounds.playground("nothing")
