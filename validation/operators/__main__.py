"""Run the operators' kernels under compute-sanitizer's memcheck, racecheck and synccheck."""

import argparse
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed

import torch

from validation.hardware.faults import TOOLS, findings_in
from validation.operators.workloads import WORKLOADS, run
from warpwise import paths
from warpwise.files import read_source
from warpwise.jit.target import why_no_gpu

_ATTRIBUTE = r"(?:__\w+__|[A-Z_]+)\((?:[^()]|\([^()]*\))*\)"  # such as __launch_bounds__(256)
_KERNEL = re.compile(rf"__global__ void\s+(?:{_ATTRIBUTE}\s+)*(\w+)\(")
_DIRECTIVE = re.compile(r"^#.*", re.MULTILINE)  # an #if may stand between attributes


def course_kernels() -> set[str]:
    """The kernels of the operators' folders, without those that only a lesson runs."""
    operators = "".join(map(read_source, (paths.PACKAGE / "ops").rglob("*.py")))
    files = {file for file in paths.KERNELS.glob("*/*.cu") if f'"{file.parent.name}/' in operators}
    sources = map(read_source, files - {paths.KERNELS / "hopper/steps.cu"})
    return {name for text in sources for name in _KERNEL.findall(_DIRECTIVE.sub("", text))}


def _is_clean(tool: str) -> bool:
    options = ["--tool", tool, "--show-backtrace", "no", "--print-limit", "20"]
    options += ["--report-api-errors", "no"]  # libraries probe the driver with calls that fail
    if tool == "synccheck":  # its own guess at a block's mbarriers overflows, and ends the run
        options += ["--num-cuda-barriers", "512"]
    program = [sys.executable, "-m", "validation.operators.workloads", *WORKLOADS]
    # PyTorch's allocator carves tensors from large blocks, where an overrun goes unseen.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    start = time.monotonic()
    done = subprocess.run(
        ["compute-sanitizer", *options, *program],
        cwd=paths.COURSE,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        clean = not findings_in(done.stdout, WORKLOADS)
    except RuntimeError:
        clean = False
    outcome = f"nothing in {len(WORKLOADS)} calls" if clean else f"NOT CLEAN\n{done.stdout}"
    print(f"{tool} ({time.monotonic() - start:.0f} s): {outcome}", flush=True)
    return clean


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validation.operators", description=__doc__)
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16), help="processes")
    jobs = parser.parse_args().jobs
    if jobs < 1:
        parser.error("--jobs must be 1 or more")
    if shutil.which("compute-sanitizer") is None:
        parser.error("compute-sanitizer is not on the PATH; it comes with the CUDA Toolkit")

    # A plain run first: it compiles in parallel, and shows which kernels the calls reach.
    torch.set_num_threads(1)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        if problem := pool.submit(why_no_gpu).result():
            parser.error(f"this needs a GPU, but {problem}")
        futures = [pool.submit(run, workload) for workload in WORKLOADS]
        reached = {name for future in as_completed(futures) for name in future.result()}
    print(f"Kernels launched: {', '.join(sorted(reached))}")
    missed = course_kernels() - reached
    print(f"Not reached on this GPU: {', '.join(sorted(missed)) or 'none'}", flush=True)

    with ThreadPoolExecutor(jobs) as threads:
        return 0 if all(list(threads.map(_is_clean, TOOLS))) else 1


if __name__ == "__main__":
    sys.exit(main())
