"""Check the emulator against this machine's GPU, Nsight Compute and compute-sanitizer."""

import argparse
import json
import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import torch

from validation.hardware import counters, faults, report
from validation.hardware.cases import CASES
from validation.hardware.values import Agreement, agreement
from warpwise import jit
from warpwise.jit.target import why_no_gpu


def _run_on_both(name: str) -> tuple[Agreement, counters.Counters, list[str]]:
    case = CASES[name]
    trace = jit.trace(case.run, "cpu", faults=False)
    values = agreement(trace.result, case.run("cuda"), case.slack)
    return values, counters.emulated(trace.counts), [fault.kind for fault in trace.faults]


def _measure(
    names: list[str], planted: list[str], pool: ProcessPoolExecutor
) -> report.Measurements:
    # The course's own kernels come last and take longest to compile, so they start first.
    runs = {name: pool.submit(_run_on_both, name) for name in reversed(names)}
    sanitized = {
        name: pool.submit(faults.sanitize, faults.PLANTED[name].tool, [name], True)
        for name in planted
    }
    emulated = {name: pool.submit(faults.emulate, name, True) for name in planted}
    correct: dict[str, Future[list[str]]] = {}
    if planted:
        correct |= {t: pool.submit(faults.sanitize, t, faults.CORRECT, False) for t in faults.TOOLS}
        correct |= {name: pool.submit(faults.emulate, name, False) for name in faults.CORRECT}

    found = report.Measurements(
        emulator_found={name: future.result() for name, future in emulated.items()},
        sanitizer_found={name: future.result() for name, future in sanitized.items()},
        false_alarms={where: future.result() for where, future in correct.items()},
    )
    for name in names:
        found.values[name], found.emulated[name], found.false_alarms[name] = runs[name].result()
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validation.hardware", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="only names that contain one")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16), help="processes")
    parser.add_argument("--save", type=Path, metavar="FILE", help="Nsight Compute's counts as JSON")
    options = parser.parse_args()
    names, planted = (
        [name for name in known if any(word in name for word in options.words or [""])]
        for known in (CASES, faults.PLANTED)
    )
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if not names and not planted:
        parser.error(f"no case or planted fault has {' or '.join(options.words)} in its name")
    for program, needed in (("ncu", names), ("compute-sanitizer", planted)):
        if needed and shutil.which(program) is None:
            parser.error(f"{program} is not on the PATH; it comes with the CUDA Toolkit")

    # Forking spares each worker the import of torch, but only while this process has not used CUDA.
    torch.set_num_threads(1)
    start = time.monotonic()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        if problem := pool.submit(why_no_gpu).result():
            parser.error(f"this needs a GPU, but {problem}")
        print(f"On the {pool.submit(torch.cuda.get_device_name).result()}.\n")
        found = _measure(names, planted, pool)
    if planted:
        print(report.fault_table(found), end="\n\n", flush=True)
    close = sum(each.close for each in found.values.values())
    seconds = time.monotonic() - start
    print(f"Results agree in {close} of {len(names)} cases ({seconds:.0f} s).\n", flush=True)
    if names:
        found.profiled = counters.profile(names)  # last, so that it has the GPU to itself
        print(report.kernel_table(found), end="\n\n")
    if options.save:
        lines = [f"  {json.dumps(name)}: {json.dumps(row)}" for name, row in found.profiled.items()]
        options.save.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    problems = report.disagreements(found)
    print("\n".join(problems) or "Everything agrees, or differs for a known reason.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
