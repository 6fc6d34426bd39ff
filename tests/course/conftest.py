from pathlib import Path

import pytest

from warpwise import paths
from warpwise.course.classroom import edition

SAMPLE_COURSE = Path(__file__).with_name("sample_course")


@pytest.fixture
def sample_course(monkeypatch):
    """Three tiny exercises, one of each kind, in place of the course's own."""
    monkeypatch.setattr(paths, "EXERCISES", SAMPLE_COURSE / "exercises")


@pytest.fixture(scope="session")
def student_edition(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edition")
    edition.export(folder)
    return folder
