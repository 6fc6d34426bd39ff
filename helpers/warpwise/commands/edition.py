"""Making a copy of the course for a class."""

import argparse
from pathlib import Path

from warpwise.commands import Add


def add_commands(add: Add) -> None:
    add("export", export).add_argument("folder", type=Path, help="a new or empty folder")


def export(options: argparse.Namespace) -> int:
    """Write a student edition: the course without solutions, wrong answers or last hints."""
    from warpwise.course import edition

    edition.export(options.folder)
    print(f"The student edition is in {options.folder}. Publish it as a repository of its own.")
    return 0
