"""Options that the tests and the notebooks share."""

import pytest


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
