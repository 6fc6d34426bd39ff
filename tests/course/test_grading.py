import csv
import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from warpwise.cli import main
from warpwise.course import catalog
from warpwise.course.grading import assignment
from warpwise.course.grading.reports import as_text

pytestmark = pytest.mark.usefixtures("sample_course")
SOLUTIONS = Path(__file__).with_name("sample_course") / "solutions"
DOUBLE, INCREMENT = ((SOLUTIONS / name).read_text() for name in ("double.cu", "increment.py"))


def hand_in(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def notebook(*sources):
    cells = [{"cell_type": "code", "source": each.splitlines(keepends=True)} for each in sources]
    return json.dumps({"cells": cells})


@pytest.fixture
def grade(tmp_path):
    """Grades tmp_path/class into tmp_path/out, and gives each student's row of the gradebook."""

    def run(*options):
        arguments = "grade", tmp_path / "class", "--out", tmp_path / "out", *options
        assert main([str(each) for each in arguments]) == 0
        with (tmp_path / "out/gradebook.csv").open(encoding="utf-8-sig", newline="") as file:
            return {row.pop("student"): row for row in csv.DictReader(file)}

    return run


def totals(gradebook):
    return {student: row["total"] for student, row in gradebook.items()}


def results_of(tmp_path, student):
    return json.loads((tmp_path / "out/feedback" / student / "results.json").read_text())


def test_folders_zips_and_notebooks_grade_alike(tmp_path, grade, answers_folder):
    answers = {"double.cu": DOUBLE, "increment.py": INCREMENT}
    hand_in(tmp_path / "class/folder", answers)
    hand_in(answers_folder, answers)
    assert main(["submit", str(tmp_path / "class/zip")]) == 0
    cells = f"%%exercise double\n{DOUBLE}", "print(1)", f"%%exercise increment\n{INCREMENT}"
    hand_in(tmp_path / "class", {"notebook.ipynb": notebook(*cells)})
    from_windows = "\ufeff" + DOUBLE.replace("\n", "\r\n")
    hand_in(tmp_path / "class/José", {"Double (1).cu.txt": from_windows, "increment.py": INCREMENT})

    row = {"total": "2", "double": "1", "increment": "1", "own_launch": "0"}
    assert grade() == dict.fromkeys(["folder", "José", "notebook", "zip"], row)
    results = results_of(tmp_path, "zip")
    assert results["score"] == 2
    assert [test["status"] for test in results["tests"]] == ["passed", "passed", "failed"]


def test_an_accident_costs_one_exercise(tmp_path, grade, monkeypatch):
    # The loop takes all of this. Windows cannot fork, so there each check must also load PyTorch.
    monkeypatch.setenv("WARPWISE_TIMEOUT", "20" if sys.platform == "win32" else "8")
    accidents = {
        "crash": ("import os\nos._exit(3)", "fault"),
        "exit": ("def increment(n): raise SystemExit", "fault"),
        "loop": ("while True: pass", "not graded"),
        "memory": ("def increment(n): bytearray(2**36)", "fault"),
        "huge": ("#" * 2_000_000, "unreadable"),
        "binary": (b"\xff\xfe\x00", "unreadable"),
    }
    for student, (text, _) in accidents.items():
        hand_in(tmp_path / "class" / student, {"double.cu": DOUBLE, "increment.py": text})
    assert totals(grade()) == dict.fromkeys(accidents, "1")
    for student, (_, verdict) in accidents.items():
        assert results_of(tmp_path, student)["tests"][1]["extra_data"] == {"verdict": verdict}
    assert "RE-RUN loop: increment" in (tmp_path / "out/warnings.txt").read_text()


def test_a_zip_writes_nothing_and_a_damaged_one_is_reported(tmp_path, grade):
    hand_in(tmp_path / "class", {"damaged.zip": b"PK\x03\x04"})
    with zipfile.ZipFile(tmp_path / "class/climber.zip", "w") as archive:
        archive.writestr("../../escaped.txt", "")
        archive.writestr(str(tmp_path / "absolute.txt"), "")
        archive.writestr("answers\\increment.py", INCREMENT)
    assert totals(grade()) == {"climber": "1", "damaged": "0"}
    assert sorted(each.name for each in tmp_path.iterdir()) == ["class", "out"]
    assert "damaged.zip is damaged" in (tmp_path / "out/warnings.txt").read_text()


def test_points_and_a_private_exercise(tmp_path, grade):
    shutil.copytree(catalog.find("increment").folder, tmp_path / "private/successor")
    (tmp_path / "week.toml").write_text('[exercises]\ndouble = 0.1\n"private/successor" = 0.2')
    hand_in(tmp_path / "class/one", {"double.cu": DOUBLE, "successor.py": INCREMENT})
    gradebook = grade("--assignment", tmp_path / "week.toml")
    assert gradebook == {"one": {"total": "0.3", "double": "0.1", "successor": "0.2"}}


def test_an_answer_that_no_gpu_here_can_run_is_left_open(tmp_path, grade):
    spec = tmp_path / "private/on_hopper/spec.py"
    shutil.copytree(catalog.find("double").folder, spec.parent)
    needs = "import dataclasses\nspec = dataclasses.replace(spec, needs='sm_90a')\n"
    spec.write_text(spec.read_text() + needs)
    (tmp_path / "week.toml").write_text('[exercises]\n"private/on_hopper" = 1')
    hand_in(tmp_path / "class/compiles", {"on_hopper.cu": DOUBLE})
    hand_in(tmp_path / "class/broken", {"on_hopper.cu": DOUBLE + "oops"})
    assert totals(grade("--assignment", tmp_path / "week.toml")) == {"compiles": "0", "broken": "0"}
    warnings = (tmp_path / "out/warnings.txt").read_text()
    assert "RE-RUN compiles" in warnings and "RE-RUN broken" not in warnings


def test_a_seed_replays_a_grade(tmp_path, grade):
    hand_in(tmp_path / "class", {"double.cu": DOUBLE.replace("2 * x[i]", "3 * x[i]")})
    grade("--single")
    first = json.loads((tmp_path / "out/results.json").read_text())
    shutil.rmtree(tmp_path / "out")
    grade("--single", "--seed", first["extra_data"]["seed"])
    assert json.loads((tmp_path / "out/results.json").read_text()) == first
    assert first["tests"][0]["extra_data"] == {"verdict": "wrong values"}


def test_a_second_run_checks_only_new_answers_and_keeps_the_old_gradebook(tmp_path, grade, capsys):
    hand_in(tmp_path / "class/early", {"increment.py": INCREMENT})
    grade()
    (tmp_path / "out/gradebook.csv").write_text("changed by the instructor")
    hand_in(tmp_path / "class/late", {"increment.py": "def increment(n): return n"})
    assert totals(grade()) == {"early": "1", "late": "0"}
    assert "1 of 2 verdicts are known" in capsys.readouterr().out
    assert (tmp_path / "out/earlier/1/gradebook.csv").read_text() == "changed by the instructor"


def test_names_stay_text_in_a_spreadsheet(tmp_path, grade):
    hand_in(tmp_path / "class/=1+1", {"notes.txt": ""})
    assert list(grade()) == ["'=1+1"]
    for name in ("@x", "-x", "007", "1e5", "3-14", "March 1", "TRUE", "1234567890123456"):
        assert as_text(name) == f"'{name}"
    for name in ("May", "20261234", "s007", "Ann-Marie"):
        assert as_text(name) == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("double = 1", r"under the line \[exercises\]"),
        ("[exercises]\ndouble: 1", "not valid TOML"),
        ("[exercises]\ndubble = 1", "Did you mean double"),
        ("[exercises]\ndouble = -1", "from 0 up"),
        ("[exercises]\ndouble = nan", "from 0 up"),
        ('[exercises]\n"private/none" = 1', r"must hold spec\.py"),
        ("format = 2\n[exercises]\ndouble = 1", "its format is 2"),
    ],
)
def test_a_bad_assignment_is_explained(tmp_path, text, cause):
    (tmp_path / "week.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        assignment.read(tmp_path / "week.toml")


def test_submit_replaces_only_its_own_zips(tmp_path, answers_folder):
    hand_in(answers_folder, {"increment.py": INCREMENT})
    (tmp_path / "photos.zip").write_text("precious")
    assert main(["submit", str(tmp_path / "photos")]) == 2
    assert (tmp_path / "photos.zip").read_text() == "precious"
    assert [main(["submit", str(tmp_path / "mine")]) for _ in range(2)] == [0, 0]
