"""The `warpwise` command. Heavy imports wait inside the subcommands that need them."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from warpwise import paths
from warpwise.course import attempts, catalog
from warpwise.course.answers import Answers
from warpwise.files import read_source

WRONG_CALL = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, unknown = parser.parse_known_args(argv)
    if unknown and options.run is not lab:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    options.for_jupyter = unknown
    try:
        return options.run(options)
    except (ValueError, OSError) as error:
        print(f"warpwise: {error}", file=sys.stderr)
        return WRONG_CALL
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("warpwise", description="A course on writing CUDA kernels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[..., int], named: bool = False) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        if named:
            subparser.add_argument("name", help="the exercise, as `warpwise list` names it")
        return subparser

    command("lab", lab)
    command("doctor", doctor)
    command("list", list_exercises).add_argument("--json", action="store_true")
    checking = command("check", check, named=True)
    checking.add_argument("--answer", type=Path, metavar="FILE", help="in place of the saved one")
    checking.add_argument("--seed", type=int, help="replay the inputs of an earlier check")
    checking.add_argument("--json", action="store_true")
    command("hint", hint, named=True).add_argument("number", type=int, nargs="?", default=1)
    command("solution", solution, named=True)
    command("history", history, named=True).add_argument("--restore", type=int, metavar="VERSION")
    timing = command("bench", bench)
    timing.add_argument("--only", nargs="+", metavar="OP", help="operators to run (default: all)")
    timing.add_argument("--peers", nargs="*", metavar="PEER", help="peers to run (default: all)")
    timing.add_argument(
        "--nearby", type=int, default=0, metavar="N", help="also N sizes within 25%% of each case"
    )
    timing.add_argument("--out", type=Path, default=Path("bench"), metavar="DIR")
    return parser


def lab(options: argparse.Namespace) -> int:
    """Open your working copy of the course in JupyterLab, which gets any other options."""
    from warpwise.course.lab import update_working_copies

    folder = paths.workspace() / "lessons"
    for note in update_working_copies(folder):
        print(note)
    first = min(paths.NOTEBOOKS.glob("*.ipynb")).name
    places = [
        f"--ServerApp.root_dir={folder.parent}",
        f"--LabApp.default_url=/lab/tree/lessons/{first}",
    ]
    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(argv=[*places, *options.for_jupyter])
    return 0


def doctor(options: argparse.Namespace) -> int:
    """Say what works on this machine, and the fix for what does not."""
    from warpwise.course.doctor import examine

    healthy = True
    for finding in examine():
        print(f"{finding.level:8}{finding.topic}: {finding.text}")
        if finding.fix:
            print(f"{'':8}{finding.fix}")
        healthy &= finding.level != "problem"
    return 0 if healthy else 1


def list_exercises(options: argparse.Namespace) -> int:
    """List the exercises, and your progress."""
    rows = [
        {
            "name": each.name,
            "lesson": each.lesson,
            "starter": str(each.starter),
            "solution": str(each.solution),
            "status": attempts.progress(each),
        }
        for each in catalog.exercises()
    ]
    if options.json:
        print(json.dumps(rows, indent=2))
        return 0
    table = Table("lesson", "exercise", "status", box=None)
    for row in rows:
        colour = {"passed": "green", "not started": None}.get(row["status"], "yellow")
        table.add_row(row["lesson"], row["name"], row["status"], style=colour)
    Console().print(table)
    print(f"\n{sum(row['status'] == 'passed' for row in rows)} of {len(rows)} passed.")
    return 0


def check(options: argparse.Namespace) -> int:
    """Check an answer. Exits with 0 if it passed, 1 if not, 2 for a wrong call."""
    exercise = catalog.find(options.name)
    if options.answer is None:
        verdict = attempts.check_saved(exercise, options.seed)
    elif not options.answer.is_file():
        raise ValueError(f"There is no file {options.answer}.")
    else:
        verdict = attempts.check_file(exercise, options.answer, options.seed)
    if options.json:
        print(json.dumps({"name": exercise.name} | verdict.as_json(), indent=2))
    else:
        print(f"{exercise.name}: {verdict}")
        if not verdict.passed:
            replay = "" if verdict.seed is None else f" Same inputs again: --seed {verdict.seed}."
            print(f"\nFor a hint: `warpwise hint {exercise.name}`.{replay}")
    return 0 if verdict.passed else 1


def hint(options: argparse.Namespace) -> int:
    """Show an exercise's first hint, or the one with this number."""
    hints = catalog.find(options.name).spec.hints
    if not 1 <= options.number <= len(hints):
        raise ValueError(f"{options.name} has hints 1 to {len(hints)}.")
    print(f"Hint {options.number} of {len(hints)}: {hints[options.number - 1]}")
    return 0


def solution(options: argparse.Namespace) -> int:
    """Show the course's answer to an exercise."""
    print(read_source(catalog.find(options.name).solution), end="")
    return 0


def history(options: argparse.Namespace) -> int:
    """List every version of your answer, or make one of them the saved answer again."""
    answers = Answers(catalog.find(options.name))
    versions = dict(enumerate(answers.versions(), start=1))
    if options.restore is not None:
        if options.restore not in versions:
            raise ValueError(f"{options.name} has no version {options.restore}.")
        answers.restore(versions[options.restore])
        print(f"Version {options.restore} is now saved in {answers.path}.")
        return 0
    for number, version in versions.items():
        when = f"{version.time.astimezone():%Y-%m-%d %H:%M:%S}"
        print(f"{number:3}  {when}  {version.status or 'not checked':17}  {version.path}")
    print("To bring one back, add --restore VERSION." if versions else "Nothing is saved yet.")
    return 0


def bench(options: argparse.Namespace) -> int:
    """Time the course's kernels beside their peers, on your GPU."""
    from warpwise.course.bench import run

    return 0 if run(options.only, options.peers, options.nearby, options.out) else 1
