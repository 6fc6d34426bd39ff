"""Options that the tests and the notebooks share."""

import os
from pathlib import Path

import pytest

# NVRTC and NumPy take and free memory all the time. Keep it, in huge pages, and do not ask the
# system for it again each time. Only Linux reads these.
MALLOC = {
    "trim_threshold": 256 << 20,
    "mmap_threshold": 32 << 20,
    "top_pad": 16 << 20,
    "hugetlb": 1,
}


def pytest_configure():
    """Settings for the processes that a run starts: pytest's own, notebooks, checkers, commands."""
    if os.environ.get("WARPWISE_RECORD"):
        return  # a recording must show the timings that a learner would get
    # The processes already fill the cores, and a thread that waits for another one spins.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    tunables = ":".join(f"glibc.malloc.{name}={value}" for name, value in MALLOC.items())
    os.environ.setdefault("GLIBC_TUNABLES", tunables)
    folders = [str(Path(__file__).parent / "tests" / "startup"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail, instead of skipping, without a GPU"
    )


def pytest_sessionstart(session):
    if session.config.getoption("--require-gpu") and (reason := _why_no_gpu()):
        pytest.exit(f"--require-gpu: {reason}", returncode=pytest.ExitCode.TESTS_FAILED)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := _why_no_gpu()):
        pytest.skip(f"needs a GPU: {reason}")


def _why_no_gpu():
    from warpwise.jit import target

    if target.default_device() == "cuda":
        return None
    return target.why_no_gpu() or "WARPWISE_DEVICE is cpu"
