"""`python -m validation.accelerate [--first SEED] [--seeds N]`, on the GPU if there is one."""

import argparse
import sys

import warpwise as ww
from validation.accelerate.compare import compare, story


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    failed = 0
    for seed in range(options.first, options.first + options.seeds):
        blocks, changes = story(seed)
        try:
            compare(blocks, changes, seed, ww.device, autocast=seed % 5 == 0)
        except AssertionError as error:
            failed += 1
            print(f"seed {seed}, {', '.join(each.__name__ for each in blocks)}: {error}")
    print(f"{options.seeds - failed} of {options.seeds} models agree with PyTorch on {ww.device}.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
