"""Timing experiments, which only a GPU can run. Without one, a lesson shows a labelled recording.

To make the recordings afresh, run the notebooks on a GPU with WARPWISE_RECORD set to a folder,
and copy its files into material/recordings/.
"""

import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from warpwise import jit
from warpwise.course.catalog import fingerprint
from warpwise.course.material import RECORDINGS
from warpwise.files import write_atomically


@dataclass(frozen=True)
class Readings:
    values: dict[str | float, float]
    where: str  # a phrase for a chart's title: whose GPU this was


def experiment(function: Callable[[], dict[str | float, float]], needs: str = "sm_75") -> Readings:
    """Run `function` on your GPU. With none, return what it once measured on ours, and say so.

    A GPU that cannot run code for the architecture `needs` counts as none.
    """
    file_name = f"{function.__name__}.json"
    code = fingerprint(inspect.getsource(function))
    if jit.has_gpu_for(needs):
        values, gpu = function(), jit.gpu_of("cuda").name
        if folder := os.environ.get("WARPWISE_RECORD"):
            record = {"gpu": gpu, "code": code, "values": list(values.items())}
            write_atomically(Path(folder, file_name), json.dumps(record) + "\n")
        return Readings(values, f"on your {gpu}")
    if not (RECORDINGS / file_name).exists():
        raise RuntimeError(
            f"{function.__name__} needs a GPU, and the course has no recording of it"
        )
    record = json.loads((RECORDINGS / file_name).read_bytes())
    changed = "" if record["code"] == code else " Your changes to this cell are not in it."
    gpu = "GPU" if needs == "sm_75" else f"{needs} GPU"
    print(f"No {gpu} here, so this is a recording of {function.__name__}.{changed}")
    return Readings(dict(record["values"]), f"recorded on an {record['gpu']}")
