"""The cores and memory that this process may use. In a container they are not the machine's."""

import contextlib
import math
import os
import sys
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS = Path("/proc/self/cgroup")
_ROOT = Path("/sys/fs/cgroup")


def cores() -> int:
    most = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _groups("cpu"):
        # A quota and its period, in cgroup v2's one file or v1's two. "max" and -1 mean none.
        words = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdecimal():
            most.append(math.floor(int(words[0]) / int(words[1])))
    return max(1, min(most))


def memory_bytes() -> int:
    limits = []
    for group in _groups("memory"):
        limits += _words(group / "memory.max") + _words(group / "memory.limit_in_bytes")
        # In v1 this is the only sign of a limit on a group that lies outside the container.
        statistics = _words(group / "memory.stat")
        if "hierarchical_memory_limit" in statistics:
            limits.append(statistics[statistics.index("hierarchical_memory_limit") + 1])
    return min([psutil.virtual_memory().total, *(int(each) for each in limits if each.isdecimal())])


def _groups(controller: str) -> list[Path]:
    """The folders of this process's control group and of those above it, whose limits all hold.

    A container may have its own group mounted as the root, and then the others do not exist.
    """
    folders = []
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controller in controllers.split(",") or not controllers:  # v2 lists none
                mount = _ROOT / controller if controllers else _ROOT
                group = PurePosixPath(name.lstrip("/"))
                folders += [mount / each for each in (group, *group.parents)]
    return folders


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
