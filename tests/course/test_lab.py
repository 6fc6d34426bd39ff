import pytest

from warpwise import paths
from warpwise.course.setup.lab import update_working_copies


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)
    path = tmp_path / "00_lesson.ipynb"
    path.write_text("first edition")
    update_working_copies(tmp_path / "lessons")
    return path


def copies(lesson):
    return sorted(path.read_text() for path in (lesson.parent / "lessons").glob("*.ipynb"))


def test_an_untouched_copy_follows_the_course(lesson):
    lesson.write_text("second edition")
    assert update_working_copies(lesson.parent / "lessons") == []
    assert copies(lesson) == ["second edition"]


def test_a_changed_copy_is_never_overwritten(lesson):
    folder = lesson.parent / "lessons"
    (folder / lesson.name).write_text("my work")
    assert update_working_copies(folder) == []
    lesson.write_text("second edition")
    assert len(update_working_copies(folder)) == 1
    assert update_working_copies(folder) == []
    assert copies(lesson) == ["my work", "second edition"]
