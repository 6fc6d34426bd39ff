"""A starter that was ever committed is never taken for an answer."""

import shutil
import subprocess

import pytest
from validation import record_starters

from warpwise import paths
from warpwise.course import catalog

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.mark.skipif(not (paths.COURSE / ".git").exists(), reason="needs the course's history")
def test_every_replaced_starter_is_recorded():
    advice = "a starter has changed: run `python -m validation.record_starters`"
    assert not record_starters.unrecorded_starters(paths.COURSE), advice


def test_a_new_starter_needs_no_record_and_a_replaced_one_does(
    sample_course, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        paths, "EXERCISES", shutil.copytree(paths.EXERCISES, tmp_path / "exercises")
    )
    git = "git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "exercises"], ["commit", "--message=Release"]):
        subprocess.run([*git, *command], cwd=tmp_path, check=True, capture_output=True)
    assert not record_starters.unrecorded_starters(tmp_path)

    exercise = catalog.find("increment")
    old = exercise.starter.read_text()
    exercise.starter.write_text(f"# A clearer contract.\n{old}")
    assert len(record_starters.unrecorded_starters(tmp_path)) == 1
    assert not exercise.is_starter(old)

    record_starters.record(tmp_path)
    assert not record_starters.unrecorded_starters(tmp_path)
    assert exercise.is_starter(old)
    assert not catalog.find("own_launch").is_starter(old)


def test_the_student_edition_knows_the_same_starters(student_edition, monkeypatch):
    ours = catalog.released_starters()
    monkeypatch.setattr(paths, "EXERCISES", student_edition / "exercises")
    assert catalog.released_starters() == ours != set()
