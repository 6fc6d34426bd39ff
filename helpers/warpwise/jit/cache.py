"""A disk cache of JSON values. It takes no locks, so a killed process leaves nothing in the way."""

import hashlib
import json
import warnings
from collections.abc import Callable
from typing import Any

from warpwise import paths
from warpwise.files import write_atomically


def cached(key: object, compute: Callable[[], Any]) -> Any:
    """The value stored under `key`, computed first if it is missing or damaged."""
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()
    path = paths.cache() / f"{digest}.json"
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        pass
    value = compute()
    try:
        write_atomically(path, json.dumps(value))
    except OSError as error:
        warnings.warn(
            f"cannot write the kernel cache in {paths.cache()} ({error.strerror}); "
            "set WARPWISE_CACHE to a folder that you can write",
            stacklevel=1,
        )
    return value
