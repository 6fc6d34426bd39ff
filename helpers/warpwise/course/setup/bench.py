"""`warpwise bench`: run the chosen cases, print the tables, and write the JSON and the chart."""

import dataclasses
import json
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import Progress

from warpwise import jit
from warpwise.files import write_atomically
from warpwise.jit import nvrtc
from warpwise.jit.target import why_no_gpu
from warpwise.measure.benchmark import Result, run_case
from warpwise.measure.cases import PEERS
from warpwise.measure.suites import all_cases
from warpwise.show import benchmark

FORMAT = 1


def run(only: Sequence[str] | None, peers: Sequence[str] | None, nearby: int, out: Path) -> bool:
    """False if one of our kernels gave a wrong result."""
    _check_names("operator", only or (), dict.fromkeys(case.operator.name for case in all_cases()))
    _check_names("peer", peers or (), PEERS)
    if jit.default_device() != "cuda":
        reason = why_no_gpu() or "WARPWISE_DEVICE is cpu"
        raise ValueError(f"The benchmark needs a GPU, but {reason}. See `warpwise doctor`.")
    cases = [case for case in all_cases() if not only or case.operator.name in only]
    results: list[Result] = []
    # A thread that redraws the bar would disturb the call clock.
    with Progress(console=Console(stderr=True), auto_refresh=False, transient=True) as progress:
        task = progress.add_task("", total=len(cases))
        for case in cases:
            doing = f"{case.operator.name} {case.precision} {case.label}"
            progress.update(task, description=doing, completed=len(results), refresh=True)
            results.append(run_case(case, PEERS if peers is None else peers, nearby))
            _write_json(results, out)  # after each case, so that an interrupted run keeps its work
    console = Console()
    console.width = max(console.width, 140) if not console.is_terminal else console.width
    for table in benchmark.tables(results):
        console.print(table)
    benchmark.chart(results, jit.gpu_of("cuda").name).save(out / "bench.png")
    print(f"Wrote {out / 'bench.json'} and {out / 'bench.png'}.")
    return not any(result.failed for result in results)


def _check_names(kind: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"There is no {kind} {name!r}. Choose from: {', '.join(known)}.")


def _write_json(results: list[Result], out: Path) -> None:
    record = {
        "format": FORMAT,
        "gpu": jit.gpu_of("cuda").name,
        "torch": torch.__version__,
        "nvrtc": ".".join(map(str, nvrtc.version())),
        "results": [dataclasses.asdict(result) for result in results],
    }
    write_atomically(out / "bench.json", json.dumps(record, indent=1))
