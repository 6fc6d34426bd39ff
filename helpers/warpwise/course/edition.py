"""The student edition: the course without its solutions, wrong answers and last hints."""

import ast
import shutil
import tempfile
from pathlib import Path

from warpwise import paths
from warpwise.course import stamp
from warpwise.files import read_source

# Tests stay behind: they hold the wrong answers, and notebooks/conftest.py needs the solutions.
_FOLDERS = ("helpers", "kernels", "notebooks", "exercises", "docs", ".devcontainer")
_FILES = ("pyproject.toml", "environment.yml", "LICENSE", ".gitignore")
_LEFT_OUT = shutil.ignore_patterns("__pycache__", ".ipynb_checkpoints", "conftest.py")

_NOTICE = """\
> **Student edition.** It has no solutions and no tests. Until your answer to an exercise passes,
> later cells use PyTorch's reference in its place and say so, or wait for your answer.

"""


def export(target: Path) -> None:
    """Write the edition into a new folder, whole or not at all."""
    if not paths.IN_CHECKOUT:
        raise ValueError("A student edition is made from a clone. Run this command in one.")
    target = target.resolve()
    if target.exists() and any(target.iterdir()):
        raise ValueError(f"{target} is not empty. Name a new folder.")
    if any(target.is_relative_to(paths.COURSE / folder) for folder in _FOLDERS):
        raise ValueError(f"{target} lies in a folder that the edition copies. Name another.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        edition = Path(scratch, "edition")
        _write(edition)
        if target.exists():
            target.rmdir()
        edition.rename(target)


def _write(edition: Path) -> None:
    for folder in _FOLDERS:
        if (paths.COURSE / folder).exists():
            shutil.copytree(paths.COURSE / folder, edition / folder, ignore=_LEFT_OUT)
    for file in _FILES:
        shutil.copy(paths.COURSE / file, edition)
    readme = read_source(paths.COURSE / "README.md")
    (edition / "README.md").write_text(_NOTICE + readme, encoding="utf-8")
    stamp.remove(edition)  # or its notebooks would fetch the course with the solutions
    (edition / paths.SOLUTIONS.name).mkdir()  # the wheel's build wants the folder
    (edition / paths.SOLUTIONS.name / "README.md").write_text(_NOTICE, encoding="utf-8")
    for spec in edition.glob("exercises/*/*/spec.py"):
        spec.write_text(without_last_hint(read_source(spec), spec.parent.name), encoding="utf-8")


def without_last_hint(source: str, exercise_name: str) -> str:
    """A spec's source, with its other lines as they were."""
    lists = [
        node.value
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.keyword) and node.arg == "hints"
    ]
    if len(lists) != 1 or not isinstance(hints := lists[0], ast.List | ast.Tuple):
        raise ValueError(f"The spec of {exercise_name} must list its hints in place: hints=[...].")
    kept = "".join(f"        {ast.unparse(hint)},\n" for hint in hints.elts[:-1])
    return source.replace(str(ast.get_source_segment(source, hints)), f"[\n{kept}    ]", 1)
