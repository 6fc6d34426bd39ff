"""Run the lessons' terminal commands on this GPU, and keep what they print as the recordings."""

import argparse
import ast
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from warpwise import paths
from warpwise.course.notebook import transcripts, workbench
from warpwise.files import write_atomically


def lesson_scripts() -> Iterator[str]:
    """The text of each `shell.run(...)` and `shell.replay(...)` that ends a cell, in order."""
    for lesson in sorted(paths.NOTEBOOKS.glob("*.ipynb")):
        for cell in json.loads(lesson.read_bytes())["cells"]:
            source = "".join(cell["source"])
            if cell["cell_type"] == "code" and re.search(r"\bshell\.(run|replay)\(", source):
                match ast.parse(source).body[-1]:
                    case ast.Expr(ast.Call(args=[ast.Constant(str(script))])):
                        yield script
                    case _:
                        raise ValueError(f"This cell must end with its commands:\n{source}")


def lesson_commands() -> dict[str, list[str]]:
    """By program. A command that names no program is about the last one that was named."""
    commands: dict[str, list[str]] = {}
    programs, program = workbench.programs(), ""
    for script in lesson_scripts():
        for command in workbench.commands_in(script):
            if named := [name for name in transcripts.files_named(command) if name in programs]:
                program = Path(named[0]).stem
            commands.setdefault(program, []).append(command)
    return commands


def record(commands: list[str], folder: Path) -> transcripts.Transcript:
    gpu = workbench.execute("nvidia-smi -i 0 --query-gpu=name --format=csv,noheader", folder)
    toolkit = re.search(r"release ([\d.]+)", workbench.execute("nvcc --version", folder).output)
    if gpu.status or not toolkit:
        raise SystemExit("Recording needs a GPU, and nvcc on the PATH.")
    files = workbench.course_files()
    for name, text in files.items():
        write_atomically(folder / name, text)
    results = {}
    for command in commands:
        result = results[command] = workbench.execute(command, folder)
        print(f"$ {command}\n{result.output}\n[exit status {result.status}]\n", flush=True)
    sources = transcripts.fingerprints(commands, files)
    return transcripts.Transcript(gpu.output, toolkit[1], sources, results)


def main() -> None:
    commands = lesson_commands()
    parser = argparse.ArgumentParser(prog="python -m validation.record_terminal")
    parser.description = __doc__
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"of {', '.join(commands)}")
    parser.add_argument("--out", type=Path, default=transcripts.FOLDER, help="where to save them")
    parser.add_argument("--keep", type=Path, help="a folder to work in, to keep what is built")
    options = parser.parse_args()
    if unknown := set(options.names) - set(commands):
        parser.error(f"no lesson runs a program named {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.names or commands:
            record(commands[name], folder).save(options.out / f"{name}.json")


if __name__ == "__main__":
    main()
