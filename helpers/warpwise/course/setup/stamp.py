"""Writes a fork's address into the notebooks' set-up cells and "Open in Colab" badges."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

from warpwise.files import read_source, write_atomically

_ADDRESS = re.compile(r'^COURSE = ".*?"', re.MULTILINE)
_BADGE = re.compile(r"\n\n\[!\[Open in Colab\].*")
_COLAB = "https://colab.research.google.com"
_PLAIN = re.compile(r"[\w.~:/+%-]+", re.ASCII)  # safe in Python, in a shell and in Markdown


def stamp(course: Path, url: str, branch: str) -> bool:
    """Returns whether there are badges: Colab opens notebooks straight from GitHub only."""
    url = url.removeprefix("git+").rstrip("/")
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.scheme not in ("https", "file") or not _PLAIN.fullmatch(url):
        raise ValueError(
            "Give the https:// address that anyone can clone the repository from, "
            "with no user name, password or query in it."
        )
    if not _PLAIN.fullmatch(branch):
        raise ValueError(f"A branch's name may hold letters, digits and ./_-, unlike {branch!r}.")
    folder = None
    if parts.hostname in ("github.com", "www.github.com"):
        if parts.path.count("/") != 2:
            raise ValueError("Give the repository's own address: https://github.com/OWNER/NAME.")
        folder = f"{_COLAB}/github{parts.path.removesuffix('.git')}/blob/{branch}/notebooks"
    _write(course, f"git+{url}@{branch}", folder)
    return folder is not None


def remove(course: Path) -> None:
    _write(course, "", None)


def _write(course: Path, requirement: str, folder: str | None) -> None:
    lessons = sorted((course / "notebooks").glob("*.ipynb"))
    texts = {path: _stamped(path, requirement, folder) for path in lessons}
    readme = course / "README.md"
    texts[readme] = _with_badge(read_source(readme), folder, lessons[0].name)
    for path, text in texts.items():
        write_atomically(path, text)


def _stamped(lesson: Path, requirement: str, folder: str | None) -> str:
    notebook = nbformat.reads(read_source(lesson), as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = _ADDRESS.sub(f'COURSE = "{requirement}"', cell.source)
    title = notebook.cells[0]
    title.source = _with_badge(title.source, folder, lesson.name)
    return nbformat.writes(notebook) + "\n"


def _with_badge(markdown: str, folder: str | None, lesson: str) -> str:
    """The badge stands under the first heading."""
    markdown = _BADGE.sub("", markdown)
    if folder is None:
        return markdown
    badge = f"[![Open in Colab]({_COLAB}/assets/colab-badge.svg)]({folder}/{lesson})"
    return re.sub(r"(?m)^# .*", lambda title: f"{title[0]}\n\n{badge}", markdown, count=1)
