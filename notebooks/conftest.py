"""Under pytest the lessons run in verify mode: the solutions are the answers, and must pass."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    # A notebook's kernel starts during the set-up of its first cell, and inherits this variable.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPWISE_VERIFY", "1")
        return (yield)
