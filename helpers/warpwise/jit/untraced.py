"""Keeps torch.compile out of the launch code, which works on addresses that a trace cannot have."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])


def untraced(function: Function) -> Function:
    """As `torch.compiler.disable`: a graph ends before the call, and all of it runs as written.

    That one would take seconds to import, and add microseconds to every launch.
    """
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    vars(function)["_torchdynamo_disable"] = True
    return function
