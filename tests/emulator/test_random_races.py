"""The race detector against a comparison of every pair of accesses, on seeded random kernels."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

BLOCKS, THREADS, WORDS = 2, 64, 8


class Touch(NamedTuple):
    block: int
    thread: int
    kind: str
    words: set
    barriers: int  # passed so far
    syncs: int  # barriers and __syncwarps


def random_kernel(random, space):
    """PTX in which a few threads make each access, and the list of what they touch."""
    body = f".shared .align 16 .b8 s[{4 * WORDS}]; mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x;"
    body += f"mad.lo.u32 %r1, %r1, {THREADS}, %r0;" + "mov.u64 %a0, s;" * (space == "shared")
    touches, barriers, syncs = [], 0, 0
    for step in range(random.integers(2, 9)):
        kind, words = random.choice(["ld", "ld", "st", "red"]), int(random.choice([1, 1, 2, 4]))
        words = 1 if kind == "red" else words
        first = random.integers(WORDS // words) * words
        count = 1 if kind == "st" else random.integers(1, 4)
        candidates = [0, 1, 2, 33, 34] + [64, 97] * (space == "shared" or random.random() < 0.2)
        body += f"setp.ne.u32 %p0, 0, 0; mov.u32 %r2, {step + 1};"
        for thread in random.choice(candidates, count):
            body += f"setp.eq.or.u32 %p0, %r1, {thread}, %p0;"
            touched = set(range(first, first + words))
            touches.append(Touch(*divmod(thread, THREADS), kind, touched, barriers, syncs))
        vector, address = f".v{words}" * (words > 1), f"[%a0+{4 * first}]"
        values = "{" + ", ".join(["%r2"] * words) + "}"
        body += {
            "ld": f"@%p0 ld.{space}{vector}.u32 {values}, {address};",
            "st": f"@%p0 st.{space}{vector}.u32 {address}, {values};",
            "red": f"@%p0 red.{space}.add.u32 {address}, 100;",
        }[kind]
        sync = random.choice(["", "bar.warp.sync -1;", "bar.sync 0;"])
        body, barriers, syncs = (
            body + sync,
            barriers + (sync == "bar.sync 0;"),
            syncs + (sync != ""),
        )
    return body, touches


def is_race(a, b, space):
    if not a.words & b.words or a.kind == b.kind != "st":
        return False
    if a.block != b.block:
        return space == "global"
    in_one_warp = a.thread // 32 == b.thread // 32
    return a.thread != b.thread and (
        a.syncs == b.syncs if in_one_warp else a.barriers == b.barriers
    )


@pytest.mark.parametrize("space", ["shared", "global"])
def test_a_race_is_reported_exactly_when_there_is_one(run_ptx, space):
    random, racy = np.random.default_rng(0), 0
    for _ in range(200):
        body, touches = random_kernel(random, space)
        expected = any(is_race(*pair, space) for pair in itertools.combinations(touches, 2))
        report = run_ptx(body, np.zeros(WORDS, np.int32), grid=BLOCKS, block=THREADS, track=True)
        assert any(fault.kind == "race" for fault in report.faults) == expected, body
        racy += expected
    assert 40 < racy < 160
