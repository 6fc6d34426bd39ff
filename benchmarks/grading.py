"""Times `warpwise grade` on 30 students and 10 exercises, in the emulator, with nothing cached.

Every answer's text is different, so none shares a verdict. One in three is wrong.
"""

import csv
import os
import tempfile
import time
from pathlib import Path

from warpwise.cli import main
from warpwise.course import catalog
from warpwise.course.classroom import wrong_answers

STUDENTS = 30
EXERCISES = (
    "crossfade",
    "grayscale",
    "wide_loads",
    "generate_cuda",
    "plane_sum",
    "split_planes",
    "shared_tiles",
    "ldmatrix_tile",
    "implicit_gemm",
    "attention_tiles",
)


def hand_in(folder: Path, student: int) -> int:
    """Writes one student's answers, and returns the score that they deserve."""
    folder.mkdir(parents=True)
    score = 0
    for number, exercise in enumerate(map(catalog.find, EXERCISES)):
        mistakes = [each.source() for each in wrong_answers.load(exercise).values()]
        right = (student + number) % 3 > 0
        source = exercise.solution_text() if right else mistakes[student // 3 % len(mistakes)]
        comment = "#" if exercise.language == "python" else "//"
        text = f"{source}{comment} student {student}\n"
        (folder / exercise.file_name).write_text(text, encoding="utf-8")
        score += right
    return score


def run(folder: Path) -> None:
    os.environ["WARPWISE_CACHE"] = str(folder / "cache")
    deserved = [hand_in(folder / "class" / f"student{n:02}", n) for n in range(STUDENTS)]
    assignment = folder / "assignment.toml"
    assignment.write_text("[exercises]\n" + "".join(f"{name} = 1\n" for name in EXERCISES))
    start = time.perf_counter()
    main(["grade", f"{folder}/class", f"--out={folder}/out", f"--assignment={assignment}"])
    print(f"{STUDENTS * len(EXERCISES)} answers in {time.perf_counter() - start:.0f} s")
    with (folder / "out/gradebook.csv").open(newline="") as file:
        if [int(row["total"]) for row in csv.DictReader(file)] != deserved:
            raise SystemExit("Some grades are not those that the answers deserve.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch))
