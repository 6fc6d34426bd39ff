import ast
import json

import nbformat
import pytest

import warpwise as ww
from warpwise import paths
from warpwise.course import experiments
from warpwise.course.catalog import fingerprint


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("WARPWISE_DEVICE", "cpu")


def test_a_recording_is_labelled_and_says_when_the_code_differs(capsys):
    def stopwatch():
        pytest.fail("there is no GPU to run this on")

    assert ww.experiment(stopwatch).where.startswith("recorded on an NVIDIA")
    assert "Your changes to this cell are not in it" in capsys.readouterr().out


def test_a_new_experiment_needs_a_gpu():
    def unheard_of():
        return {}

    with pytest.raises(RuntimeError, match="unheard_of needs a GPU"):
        ww.experiment(unheard_of)


@pytest.mark.parametrize("path", sorted(experiments.RECORDINGS.iterdir()), ids=lambda p: p.stem)
def test_each_recording_was_made_by_the_code_in_its_lesson(path):
    (source,) = [
        cell.source
        for lesson in paths.NOTEBOOKS.glob("*.ipynb")
        for cell in nbformat.read(lesson, as_version=4).cells
        if f"ww.experiment({path.stem})" in cell.source
    ]
    (function,) = [node for node in ast.parse(source).body if vars(node).get("name") == path.stem]
    assert json.loads(path.read_text())["code"] == fingerprint(
        ast.get_source_segment(source, function)
    )
