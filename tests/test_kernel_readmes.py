"""Each folder of kernels/ has a README that maps it."""

import re

import pytest

from warpwise import paths

FOLDERS = sorted(path for path in paths.KERNELS.glob("[a-z]*") if path.is_dir())


def rows_of(folder):
    """Each row's file, and the lessons that it says show that file."""
    text = (folder / "README.md").read_text(encoding="utf-8")
    return re.findall(r"^\| `(.+?)` \|.+?\|(.*?)\|", text, re.MULTILINE)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_readme_names_exactly_its_folders_files(folder):
    files = [path.name for path in folder.iterdir() if path.suffix in (".cu", ".cuh", ".cpp")]
    assert sorted(name for name, _ in rows_of(folder)) == sorted(files)


def test_a_readme_names_every_lesson_that_shows_a_file():
    for notebook in (paths.COURSE / "notebooks").glob("*.ipynb"):
        text = notebook.read_text(encoding="utf-8")
        for folder, name in re.findall(r'show\.source\(\\"kernels/(\w+)/([\w.]+)', text):
            lessons = dict(rows_of(paths.KERNELS / folder))[name]
            assert notebook.name.split("_")[0] in lessons, f"{folder}/{name} in {notebook.name}"
