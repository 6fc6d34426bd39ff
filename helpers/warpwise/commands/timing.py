"""Running the benchmark."""

import argparse
from pathlib import Path

from warpwise.commands import Add


def add_commands(add: Add) -> None:
    timing = add("bench", bench)
    timing.add_argument("--only", nargs="+", metavar="OP", help="operators to run (default: all)")
    timing.add_argument("--peers", nargs="*", metavar="PEER", help="peers to run (default: all)")
    timing.add_argument(
        "--nearby", type=int, default=0, metavar="N", help="also N sizes within 25%% of each case"
    )
    timing.add_argument("--out", type=Path, default=Path("bench"), metavar="DIR")


def bench(options: argparse.Namespace) -> int:
    """Time the course's kernels beside their peers, on your GPU."""
    from warpwise.course.setup.bench import run

    return 0 if run(options.only, options.peers, options.nearby, options.out) else 1
