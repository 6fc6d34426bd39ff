"""How wrong answers are stored and written out. test_exercises.py checks their verdicts."""

from pathlib import Path

import pytest

from warpwise.cli import main
from warpwise.course import catalog
from warpwise.course.classroom import wrong_answers
from warpwise.course.classroom.wrong_answers import WrongAnswer, patch, without_comments


def test_each_file_belongs_to_an_exercise_and_fits_its_solution():
    for path in wrong_answers.FOLDER.iterdir():
        exercise = catalog.find(path.name.removesuffix(".toml"))
        solution = without_comments(exercise.solution_text(), exercise.language)
        for answer in wrong_answers.load(exercise).values():
            assert bool(answer.diff) != bool(answer.text), answer
            assert not answer.source().endswith(solution), answer


def test_context_chooses_among_equal_lines():
    assert patch("a\nx\nb\n\nx\n", " b\n\n-x\n+y\n@@\n-a\n") == "x\nb\n\ny\n"


@pytest.mark.parametrize(
    ("diff", "cause"),
    [("-gone\n", "fits in 0:\n-gone"), ("-x\n+y\n", "fits in 2"), ("a\n", "must start with")],
)
def test_a_hunk_must_fit_in_one_place(diff, cause):
    with pytest.raises(ValueError, match=cause):
        patch("a\nx\nb\nx\n", diff)


def test_a_stale_answer_is_named():
    with pytest.raises(ValueError, match="multiply/stale is out of date"):
        WrongAnswer(catalog.find("multiply"), "stale", "fault", diff="-gone\n").source()


@pytest.mark.parametrize(
    ("language", "text", "code"),
    [
        ("python", '# a\n\nx = "# b"  # c\n# d\n\ny = 1 // 2\n', 'x = "# b"\n\ny = 1 // 2\n'),
        ("cuda", '/* a\n b */\n#define A 1  // c\nf("// d");  // e\n', '#define A 1\nf("// d");\n'),
    ],
)
def test_only_comments_are_left_out(language, text, code):
    assert without_comments(text, language) == code


def test_the_command_lists_them(capsys):
    assert main(["wrong-answers"]) == 0
    assert "\nplane_sum\n" in capsys.readouterr().out
    assert main(["wrong-answers", "multiply"]) == 0
    listed = capsys.readouterr().out
    assert "returns_the_result (does not compile) A kernel cannot return a value." in listed
    assert "plane_sum" not in listed


def test_the_command_writes_one_out_and_never_over_other_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command, path = ["wrong-answers", "multiply", "thread_index_only"], Path("thread_index_only.py")
    assert main(command) == main(command) == 0
    assert f"warpwise check multiply --answer {path}" in capsys.readouterr().out
    assert "    i = cuda.threadIdx.x\n" in path.read_text()
    path.write_text("mine")
    assert main(command) == 2
    assert path.read_text() == "mine"
    assert main([*command, "--out", "demo.py"]) == 0
    assert Path("demo.py").read_text().startswith("# Every block works on the first block's")


def test_the_command_says_what_is_missing(tmp_path, monkeypatch, capsys):
    assert main(["wrong-answers", "multiply", "unheard_of"]) == 2
    assert "thread_index_only" in capsys.readouterr().err
    monkeypatch.setattr(wrong_answers, "FOLDER", tmp_path / "absent")
    assert main(["wrong-answers"]) == 2
    assert "Only a clone" in capsys.readouterr().err
