"""The subcommands of `warpwise`. Each module here has an `add_commands(add)`.

Every run imports them all, so a heavy import waits inside the subcommand that needs it.
"""

import argparse
from collections.abc import Callable

Run = Callable[[argparse.Namespace], int]  # returns the exit code; its docstring is its help
Add = Callable[[str, Run], argparse.ArgumentParser]
