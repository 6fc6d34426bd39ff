"""Who handed in what: each folder, zip or notebook in the class's folder belongs to a student."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from warpwise.course.catalog import Exercise
from warpwise.course.grading.entries import is_clutter
from warpwise.course.grading.submission import answer_file_name, listed

_BUNDLES = (".zip", ".ipynb")


@dataclass
class Roster:
    students: dict[str, list[Path]] = field(default_factory=dict)
    single: bool = False  # the folder is one student's, as on Gradescope
    warnings: list[str] = field(default_factory=list)


def read(folder: Path, exercises: Collection[Exercise], single: bool, without: Path) -> Roster:
    if not folder.exists():
        raise ValueError(f"There is no folder {folder}.")
    if single:
        return _of_one(folder)
    if not folder.is_dir():
        raise ValueError(
            f"{folder} is not a folder. If it is one student's work, add --single; "
            "if it is the whole class's, unpack it first."
        )
    children = [each for each in sorted(folder.iterdir()) if each.resolve() != without]
    if _is_one_students(children, exercises):
        return _of_one(folder)
    roster = _of_class(children)
    if not roster.students:
        raise ValueError(f"{folder} holds no student's folder, zip or notebook, and no answers.")
    return roster


def _of_one(source: Path) -> Roster:
    source = source.resolve()
    return Roster({_student_of(source): [source]}, single=True)


def _is_one_students(children: list[Path], exercises: Collection[Exercise]) -> bool:
    """True for answers or lessons lying loose, with nothing beside them that could be a student."""
    own = {"answers", "lessons"}
    own |= {each.file_name.casefold() for each in exercises}
    own |= {f"{each.lesson}.ipynb".casefold() for each in exercises}
    others = [each for each in children if answer_file_name(each.name) not in own]
    return len(others) < len(children) and not any(map(_is_submission, others))


def _is_submission(path: Path) -> bool:
    return not is_clutter(path.name) and (path.is_dir() or path.suffix.lower() in _BUNDLES)


def _of_class(children: list[Path]) -> Roster:
    students: dict[str, list[Path]] = {}
    for path in filter(_is_submission, children):
        students.setdefault(_student_of(path), []).append(path)
    roster = Roster({name: students[name] for name in sorted(students, key=_alphabetical)})

    if strays := [each.name for each in children if not _is_submission(each)]:
        roster.warnings.append(
            f"Not a student's folder, zip or notebook, so not graded: {listed(strays)}."
        )
    spellings = Counter(map(_alphabetical, students))
    for name, sources in roster.students.items():
        if len(sources) > 1:
            together = listed([each.name for each in sources])
            roster.warnings.append(f"Graded together, as one student: {together}.")
        if spellings[_alphabetical(name)] > 1:
            roster.warnings.append(
                f"{name} differs from another name only in case or accents, and has its own row."
            )
    return roster


def _student_of(path: Path) -> str:
    name = path.name if path.is_dir() else path.stem
    # A name need not be valid UTF-8, and macOS stores é as an e and an accent.
    name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def _alphabetical(name: str) -> str:
    letters = unicodedata.normalize("NFD", name.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))
