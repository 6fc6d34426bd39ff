"""Fills the kernel cache for another GPU, by rehearsing the program that will run there."""

import dataclasses
import json
import os
import runpy
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from warpwise import nn
from warpwise.jit import MODELS, Gpu, rehearsal, target


class ScriptFailed(Exception):
    """The rehearsed script did not reach its end. Its own exception is the cause."""


def model_of(arch: str) -> Gpu:
    if arch not in MODELS:
        raise ValueError(
            f"--arch must be one of {', '.join(MODELS)}, not {arch!r}. For any other GPU, run "
            "`warpwise describe > gpu.json` on its machine, and pass --gpu gpu.json."
        )
    return MODELS[arch]


def describe_own_gpu() -> str:
    if problem := target.why_no_gpu():
        raise ValueError(f"There is no GPU to describe: {problem}.")
    return json.dumps(dataclasses.asdict(target.gpu_of("cuda")), indent=2)


def described_in(path: Path) -> Gpu:
    try:
        gpu = Gpu(**json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not what `warpwise describe` prints: {error}") from None
    for name, value in dataclasses.asdict(gpu).items():
        if name != "name" and not (type(value) is int and value > 0):
            raise ValueError(f"In {path}, {name} must be a positive whole number, not {value!r}.")
    return gpu


def build(script: Path, arguments: Sequence[str], gpu: Gpu, folder: Path) -> rehearsal.Rehearsal:
    """Run `script` as `python` would. It takes this process over, environment and all."""
    if not script.is_file():
        raise ValueError(f"There is no script {script}.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # the cache itself only warns if it cannot write
    os.environ.update(
        WARPWISE_CACHE=str(folder.resolve()),
        WARPWISE_COMPILE="1",
        WARPWISE_DEVICE="cpu",
        CUDA_VISIBLE_DEVICES="",  # so that a script which asks PyTorch chooses the CPU too
    )
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    with rehearsal.rehearse(gpu) as record, nn.emulated():
        try:
            runpy.run_path(str(script.resolve()), run_name="__main__")
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise ScriptFailed from stop
        except Exception as error:
            raise ScriptFailed from error
    return record
