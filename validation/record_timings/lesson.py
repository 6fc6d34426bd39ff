"""Runs one lesson with the course's solutions, and saves each recording as its cell ends."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import warpwise as ww
from validation.record_timings import wanted
from warpwise import jit, paths, show
from warpwise.course.checker import worker
from warpwise.course.material.lineage import Lineage
from warpwise.course.notebook import experiments, races, recordings
from warpwise.jit import nvrtc
from warpwise.jit.source import Source
from warpwise.jit.timer import wait_for_idle_gpu
from warpwise.measure.turns import Turns

# They take long, and later cells use nothing of theirs.
_SKIPPED = ("%%exercise", "%%cuda", "shell.run(")
_OPT_IN = "RACE_ON_MY_GPU = False", "RACE_ON_MY_GPU = True"  # a slow race that learners may skip
_RACE_SECONDS = 20
_EXPERIMENT_SECONDS = 120  # one of them calls torch.compile on a whole network


class Recorder:
    """Takes the place of `ww.compare` and `ww.experiment`, to give each the GPU to itself."""

    def __init__(self, lesson: Path, names: Sequence[str], folder: Path, turns: Turns) -> None:
        self._lesson, self._folder, self._turns = lesson, folder, turns
        self._left = [each for each in wanted.wanted_by(lesson) if each.name in names]
        self._due: list[wanted.Wanted] = []  # in the running cell
        self._values: dict[str, list[Any]] = {}  # what that cell has measured, by name
        self._kernels: set[Path] = set()  # all that the lesson has compiled so far
        self._build = nvrtc.build

    def run(self, shell: InteractiveShell) -> list[str]:
        """Returns the names that it could not record."""
        last = max(each.number for each in self._left)
        so_far = Lineage()
        with (
            mock.patch.object(ww, "compare", self._compare),
            mock.patch.object(ww, "experiment", self._experiment),
            mock.patch.object(nvrtc, "build", self._note_kernel),
            mock.patch.object(worker, "shared"),  # no exercise is checked
            mock.patch.dict(os.environ, WARPWISE_VERIFY="1"),  # the solutions are the answers
        ):
            for number, source in enumerate(wanted.code_cells(self._lesson)[: last + 1]):
                self._due = [each for each in self._left if each.number == number]
                self._values = {}
                if not source.startswith(_SKIPPED) and self._run_cell(shell, source):
                    self._save(so_far.add(source).code)
        return [each.name for each in self._left]

    def _run_cell(self, shell: InteractiveShell, source: str) -> bool:
        with Path(os.devnull).open("w", encoding="utf-8") as sink, contextlib.redirect_stdout(sink):
            result = shell.run_cell(source.replace(*_OPT_IN))
        torch.cuda.empty_cache()  # the lessons share the GPU's memory
        if error := result.error_before_exec or result.error_in_exec:
            details = "".join(traceback.format_exception(error))
            print(f"A cell of {self._lesson.name} failed:\n{source}\n{details}", file=sys.stderr)
        return result.success

    def _save(self, code: str) -> None:
        for each in self._due:
            # The code differs if it builds on a cell that failed, and so measured something else.
            if each.name in self._values and each.cell.code == code:
                gpu, values = jit.gpu_of("cuda").name, self._values[each.name]
                sources = wanted.fingerprints([*each.solutions(), *self._kernels])
                recordings.Recording(gpu, each.code, values, sources).save(each.name, self._folder)
                self._left.remove(each)
                print(f"Recorded {each.name}", flush=True)

    def _compare(
        self, candidates: Mapping[str, Callable[..., Any]], *arguments: Any, **work: float | None
    ) -> show.Html:
        name = next((each.name for each in self._due if each.is_race), None)
        if name and on_gpu(arguments):
            for run in candidates.values():
                run(*arguments)  # compile and tune while the other lessons go on
            with self._turns.alone(_RACE_SECONDS):
                times = {
                    label: round(races.microseconds(run, *arguments), 2)
                    for label, run in candidates.items()
                }
                race = races.finish(times, arguments, **work)
            self._values.setdefault(name, []).append(asdict(race))
        return show.stack()

    def _experiment(self, function: experiments.Experiment, needs: str = "sm_75") -> Any:
        name = function.__name__
        if name in [each.name for each in self._due] and jit.has_gpu_for(needs):
            with self._turns.alone(_EXPERIMENT_SECONDS):
                readings = experiments.experiment(function, needs)
            self._values[name] = list(readings.values.items())
            return readings
        if recording := recordings.load(name):
            return experiments.Readings(dict(recording.values), recording.gpu)
        return experiments.experiment(function, needs)

    def _note_kernel(self, source: Source, *arguments: Any, **options: Any) -> nvrtc.Build:
        files = [source.folder / source.name, *source.headers]
        self._kernels |= {path for path in files if path.is_relative_to(paths.KERNELS)}
        return self._build(source, *arguments, **options)


def on_gpu(arguments: Sequence[Any]) -> bool:
    """A lesson gives the emulator what this GPU is too old for."""
    return next(each for each in arguments if isinstance(each, torch.Tensor)).is_cuda


def main() -> None:
    lesson, folder, *names, line = sys.argv[1:]
    # A stopped lesson may hold a lock in torch.compile's cache, so each has its own.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(paths.cache() / "inductor" / Path(lesson).stem)
    os.environ["MPLBACKEND"] = "agg"
    recorder = Recorder(Path(lesson), names, Path(folder), Turns(line, wait_for_idle_gpu))
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    if left := recorder.run(shell):
        raise SystemExit(f"Not recorded: {', '.join(left)}")


if __name__ == "__main__":
    main()
