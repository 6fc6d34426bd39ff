"""Grading within a container's cores, memory and time."""

import math
import types

import pytest

from warpwise.course.classroom import limits, pool, schedule

GB = 2**30
V1 = "4:memory:/docker/job\n2:cpu,cpuacct:/docker/job\n0::/\n"


@pytest.mark.parametrize(
    ("own_groups", "files", "cores", "memory", "jobs"),
    [
        (None, {}, 16, 64 * GB, 16),
        ("0::/\n", {"memory.max": "max", "cpu.max": "max 100000"}, 16, 64 * GB, 16),
        ("0::/\n", {"memory.max": 768 * 2**20, "cpu.max": "50000 100000"}, 1, 768 * 2**20, 1),
        (
            "0::/pod/job\n",
            {"pod/memory.max": 7 * GB, "pod/job/memory.max": "max", "pod/cpu.max": "400 100"},
            *(4, 7 * GB, 2),
        ),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": 12 * GB,
                "cpu/cpu.cfs_quota_us": 300000,
                "cpu/cpu.cfs_period_us": 100000,
            },
            *(3, 12 * GB, 3),
        ),
        (
            V1,
            {
                "memory/docker/job/memory.limit_in_bytes": 2**63 - 4096,
                "memory/docker/job/memory.stat": f"cache 0\nhierarchical_memory_limit {GB}\n",
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
            },
            *(16, GB, 1),
        ),
    ],
)
def test_a_containers_limits(tmp_path, monkeypatch, own_groups, files, cores, memory, jobs):
    monkeypatch.setattr(limits, "_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(total=64 * GB))
    for name, content in (files | ({"own": own_groups} if own_groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}")
    assert (limits.cores(), limits.memory_bytes()) == (cores, memory)
    assert pool.default_jobs(gpu=False) == jobs


@pytest.mark.parametrize(
    "needs",
    [
        [math.inf] * 8 + [10, 10],
        [100, math.inf, *[2] * 90],
        [math.inf, 70, 5, math.inf, 5, 5, 5, 5, 5, 5],
    ],
)
def test_endless_loops_leave_the_others_their_time(monkeypatch, needs):
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(schedule, "time", clock)
    turns, finished = schedule.Schedule(range(len(needs)), 1, longest=120, deadline=540), set()
    while turn := turns.take():
        task, seconds = turn
        clock.now += min(seconds, needs[task])
        if needs[task] <= seconds:
            finished.add(task)
        else:
            turns.put_back(task, seconds)
    assert clock.now <= 540
    assert finished == {task for task, seconds in enumerate(needs) if seconds < math.inf}
