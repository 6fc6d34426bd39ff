"""Python runs this at the start of each process that the tests start; see conftest.py.

PyTorch's import makes 250,000 objects that live until the end. Left to itself, the garbage
collector walks through them again and again, and several times more as the process exits.
"""

import atexit
import gc

gc.set_threshold(20_000)
atexit.register(gc.freeze)
