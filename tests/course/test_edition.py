"""The student edition. test_notebooks.py runs every lesson in one."""

import runpy
import shutil

import pytest
import torch

import warpwise as ww
from warpwise import paths
from warpwise.cli import main
from warpwise.course import attempts, catalog, edition
from warpwise.course.stand_in import AnswerNeeded
from warpwise.jit.timer import call_time


def test_it_holds_no_solution_wrong_answer_or_last_hint(student_edition):
    files = [each for each in student_edition.rglob("*") if each.is_file()]
    contents = {each.read_bytes() for each in files}
    withheld = [*paths.SOLUTIONS.glob("*.*"), *paths.COURSE.glob("tests/wrong_answers/*/*.*")]
    assert len(withheld) > 100
    assert [each for each in withheld if each.read_bytes() in contents] == []
    for exercise in catalog.exercises():
        spec = student_edition / "exercises" / exercise.lesson / exercise.name / "spec.py"
        hints = runpy.run_path(str(spec))["spec"].hints
        assert list(hints) == list(exercise.spec.hints[:-1])
        assert hints


def test_hints_that_it_cannot_find_are_an_error():
    with pytest.raises(ValueError, match="must list its hints in place"):
        edition.without_last_hint("spec = KernelSpec(hints=HINTS)", "own")


def test_it_never_writes_over_files(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["export", str(tmp_path)]) == 2
    assert "is not empty" in capsys.readouterr().err
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


@pytest.fixture
def solutions(sample_course, tmp_path, monkeypatch):
    """Takes the sample course's solutions away, and returns their texts."""
    texts = {each.name: each.solution_text() for each in catalog.exercises()}
    copy = shutil.copytree(paths.EXERCISES, tmp_path / "course" / "exercises")
    monkeypatch.setattr(paths, "EXERCISES", copy)
    return texts


def test_answers_are_still_checked_and_then_used(solutions, capsys):
    exercise = catalog.find("double")
    assert attempts.run_cell(exercise, solutions["double"])[0].passed
    ww.answer("double")
    assert "using your answer" in capsys.readouterr().out
    assert main(["solution", "double"]) == 2
    assert "has no solution" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(6, 4), (2, 3, 4), (24,)])
def test_the_reference_stands_in_and_says_so(solutions, capsys, device, shape):
    x, y = torch.randn(shape, device=device), torch.empty(shape, device=device)
    ww.answer("double").twice[1, 32](x, y, 6, 4)
    assert torch.equal(y, 2 * x)
    assert "PyTorch's reference, not a kernel" in capsys.readouterr().out


def test_the_reference_never_passes_for_a_kernel(solutions, device):
    kernel = ww.answer("double").twice
    x, y = torch.randn(6, 4, device=device), torch.empty(6, 4, device=device)

    def double(x):
        kernel[1, 32](x, y, 6, 4)

    with pytest.raises(AnswerNeeded):
        ww.trace(double, x)
    with pytest.raises(AnswerNeeded):
        kernel[1, 32].trace(x, y, 6, 4)
    with pytest.raises(AnswerNeeded):
        kernel[1, 32](x, y, 5, 4)  # sizes that the reference cannot follow
    with pytest.raises(AnswerNeeded):
        ww.answer("increment")  # plain Python has no reference
    if device == "cuda":
        with pytest.raises(AnswerNeeded):
            call_time(double, x)
    assert "“mine” waits for your double" in repr(ww.compare({"mine": double, "x": torch.neg}, x))
