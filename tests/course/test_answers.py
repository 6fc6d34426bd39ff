"""No work is ever lost."""

import json
import shutil

import pytest

import warpwise as ww
from warpwise import paths
from warpwise.course import catalog
from warpwise.course.answers import attempts
from warpwise.course.answers.folder import Answers
from warpwise.course.catalog import fingerprint

RIGHT = "def increment(n):\n    return n + 1\n"
ALSO_RIGHT = "def increment(n):\n    return 1 + n\n"
WRONG = "def increment(n):\n    return n\n"
ALSO_WRONG = "def increment(n):\n    return n + 2\n"


@pytest.fixture
def exercise(sample_course):
    return catalog.find("increment")


def run(exercise, *cells):
    return [attempts.run_cell(exercise, cell)[0] for cell in cells][-1]


def history(exercise):
    return [version.path.read_bytes() for version in Answers(exercise).versions()]


def test_a_starter_writes_nothing(exercise, answers_folder):
    assert run(exercise, exercise.starter.read_text() + " \n\n").status == "not started"
    assert not answers_folder.exists()


def test_a_starter_checks_the_saved_answer_and_says_so(exercise):
    run(exercise, RIGHT)
    verdict, shown = attempts.run_cell(exercise, exercise.starter.read_text())
    assert (verdict.status, shown, Answers(exercise).saved()) == ("passed", RIGHT, RIGHT)
    assert "your saved answer was checked" in verdict.note


def test_the_starter_of_an_earlier_release_is_a_starter_too(tmp_path, monkeypatch, exercise):
    monkeypatch.setattr(paths, "EXERCISES", shutil.copytree(paths.EXERCISES, tmp_path / "released"))
    released = catalog.find("increment")
    old_starter = "def increment(n):\n    ...\n"
    record = paths.EXERCISES / catalog.RELEASED_STARTERS
    record.write_text(f"increment {fingerprint(old_starter)}\n")
    run(released, WRONG, old_starter)
    assert Answers(released).saved() == WRONG


@pytest.mark.parametrize(
    ("older", "newer"), [(WRONG, ALSO_WRONG), (WRONG, RIGHT), (RIGHT, ALSO_RIGHT), (RIGHT, WRONG)]
)
def test_a_stale_cell_replaces_nothing(exercise, older, newer):
    verdict = run(exercise, older, newer, older)
    assert Answers(exercise).saved() == newer
    assert "holds version 2" in verdict.note and "restore=1" in verdict.note
    assert history(exercise) == [older.encode(), newer.encode()]


def test_a_stale_cell_never_replaces_work_from_an_editor(exercise):
    run(exercise, WRONG)
    Answers(exercise).path.write_text(ALSO_WRONG)
    run(exercise, WRONG)
    assert Answers(exercise).saved() == ALSO_WRONG


@pytest.mark.parametrize("content", [ALSO_WRONG.encode(), "# größe".encode("latin-1")])
def test_a_new_cell_keeps_the_file_that_it_replaces(exercise, content):
    Answers(exercise).path.parent.mkdir()
    Answers(exercise).path.write_bytes(content)
    run(exercise, RIGHT)
    assert history(exercise) == [content, RIGHT.encode()]


def test_an_editors_way_of_saving_is_not_a_new_version(exercise):
    run(exercise, RIGHT)
    Answers(exercise).path.write_text(RIGHT, encoding="utf-8-sig", newline="\r\n")
    assert attempts.progress(exercise) == "passed"
    assert attempts.check_saved(exercise).passed
    assert len(history(exercise)) == 1


def test_lessons_get_a_passed_answer_or_else_the_courses(exercise, capsys):
    for cell, whose in [
        (WRONG, "the course's solution"),
        (ALSO_RIGHT + "MINE = True\n", "your answer"),
        (ALSO_WRONG, "your last passing answer"),
    ]:
        run(exercise, cell)
        module = ww.answer("increment")
        assert whose in capsys.readouterr().out
        assert (module.increment(4), hasattr(module, "MINE")) == (5, whose.startswith("your"))


def test_a_folder_in_format_1_opens(exercise, answers_folder):
    folder = answers_folder / ".history" / "increment"
    folder.mkdir(parents=True)
    (answers_folder / "increment.py").write_text(RIGHT)
    (folder / "20261225T120000.000001Z-6ede5894a8d6b8c7.py").write_text(RIGHT)
    (folder / "6ede5894a8d6b8c7.json").write_text(json.dumps({"format": 1, "status": "passed"}))
    assert attempts.progress(exercise) == "passed"
    (version,) = Answers(exercise).versions()
    assert (version.text, version.time.year, version.status) == (RIGHT, 2026, "passed")
