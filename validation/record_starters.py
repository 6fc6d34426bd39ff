"""Add every starter in git's history to exercises/released_starters.txt.

Learners keep old notebooks, and an installed course has no history to look their starters up in.
"""

import subprocess
from pathlib import Path

from warpwise import paths
from warpwise.course import catalog
from warpwise.files import read_source, write_atomically


def committed_starters(course: Path) -> set[str]:
    """A line of the list for each text that a starter has had in a commit."""
    pattern = "exercises/*/*/starter.*"
    options = "--format=", "--raw", "--no-renames", "--full-history", "-m", "--diff-filter=AM"
    changes = _git(course, "log", *options, "--no-abbrev", "--", pattern).splitlines()
    # ":old_mode new_mode old_blob new_blob A<tab>path"
    blobs = {(Path(line.split("\t")[1]).parent.name, line.split()[3]) for line in changes if line}
    return {catalog.starter_line(name, _git(course, "show", blob)) for name, blob in blobs}


def unrecorded_starters(course: Path) -> set[str]:
    """Those that would be taken for answers. Today's starters are known without the list."""
    today = {
        catalog.starter_line(each.name, read_source(each.starter)) for each in catalog.exercises()
    }
    return committed_starters(course) - today - catalog.released_starters()


def record(course: Path) -> None:
    """Never drops a line: a shallow clone's history is incomplete."""
    lines = sorted(catalog.released_starters() | committed_starters(course))
    write_atomically(paths.EXERCISES / catalog.RELEASED_STARTERS, "\n".join(lines) + "\n")


def _git(course: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=course, encoding="utf-8-sig")


if __name__ == "__main__":
    record(paths.COURSE)
