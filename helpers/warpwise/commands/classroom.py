"""Handing in answers, and grading a class's."""

import argparse
from pathlib import Path

from warpwise.commands import Add


def add_commands(add: Add) -> None:
    add("submit", submit).add_argument(
        "name",
        nargs="?",
        default="submission",
        help="the zip's name, which the gradebook takes for yours (default: submission)",
    )
    option = add("grade", grade).add_argument
    option("folder", type=Path, help="a course site's download, or a folder of students' work")
    option("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    option(
        "--assignment",
        type=Path,
        metavar="FILE",
        help="a TOML file of exercises and points (default: all, for a point each)",
    )
    option("--single", action="store_true", help="the folder, or zip, is one student's")
    option("--seed", type=int, help="replay the inputs of an earlier run")
    option("--jobs", type=int, metavar="N", help="checks at a time (default: one for each core)")
    option(
        "--time-limit",
        type=int,
        metavar="SECONDS",
        help="end by then, with the marks earned so far (default: 540 with --single, else none)",
    )
    option("--gpu", action="store_true", help="also run the large cases, on this machine's GPU")


def submit(options: argparse.Namespace) -> int:
    """Pack your saved answers into a zip, to hand in."""
    from warpwise.course.classroom.submit import pack

    name = options.name
    target = Path(name if name.lower().endswith(".zip") else f"{name}.zip")
    account = pack(target)
    width = max(map(len, account))
    for file_name, standing in account.items():
        print(f"{file_name:{width}}  {standing}")
    print(f"\nHand in {target.resolve()}")
    return 0


def grade(options: argparse.Namespace) -> int:
    """Make a gradebook and feedback from a class's answers. It runs them: use a container."""
    from warpwise.course.classroom import assignment
    from warpwise.course.classroom.run import grade_class

    grade_class(
        options.folder,
        options.out,
        assignment.read(options.assignment) if options.assignment else assignment.whole_course(),
        single=options.single,
        seed=options.seed,
        gpu=options.gpu,
        jobs=options.jobs,
        time_limit=options.time_limit,
    )
    return 0
