"""`python -m warpwise` is the `warpwise` command."""

import sys

from warpwise.cli import main

sys.exit(main())
