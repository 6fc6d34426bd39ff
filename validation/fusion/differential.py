"""Runs random programs fused, and against eager PyTorch in float64.

Values and gradients are compared. In the emulator, every detector watches every launch.
"""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from validation.fusion.compare import Finding
from validation.fusion.programs import Program, RowProgram
from warpwise import jit
from warpwise.fusion import FusionError, fuse, schedule, splitting
from warpwise.fusion.layout import memory_orders


def check(seed: int, device: str) -> Finding:
    """Half the seeds give a `RowProgram`, whose launches are counted too."""
    program = RowProgram(seed) if seed % 8 >= 4 else Program(seed)
    tensors = [_moved(each, device).requires_grad_() for each in program.inputs.values()]
    with _settings(seed, device):
        try:
            flaw = flaw_in(program.function(), tensors, faults=device == "cpu")
            if isinstance(program, RowProgram):
                flaw = flaw or excess_launches(program.function(), tensors)
        except (FusionError, jit.CompileError) as error:
            flaw = str(error)
    return _finding(seed, program, flaw)


def check_launches(seed: int) -> Finding:
    """At the sizes of real models, where large reductions are split. Nothing is compiled."""
    program = RowProgram(seed, large=True)
    with jit.as_gpu("sm_90" if seed % 2 else "sm_75"):
        flaw = excess_launches(program.function(), list(program.inputs.values()))
    return _finding(seed, program, flaw)


def excess_launches(fn: Callable[..., Any], tensors: Sequence[Tensor]) -> str | None:
    """A chain over rows is one launch forward, and at most three backward."""
    fused = fuse(fn)
    forward, backward = fused.stages(*tensors), fused.backward_stages(*tensors)
    graph, gpu = forward.graph, jit.gpu_of(tensors[0].device if tensors[0].is_cuda else "cpu")
    orders = memory_orders(graph, dict(zip(inspect.signature(fn).parameters, tensors, strict=True)))
    if splitting.split_reductions(graph, orders, gpu) != graph:
        return None  # a few huge rows
    if (graph.reduces_rows and len(forward.sources) > 1) or len(backward.sources) > 3:
        return f"{len(forward.sources)} launches forward and {len(backward.sources)} backward"
    return None


def _finding(seed: int, program: Program, flaw: str | None) -> Finding:
    shapes = ", ".join(f"{list(x.shape)} by {x.stride()}" for x in program.inputs.values())
    text = f"seed {seed}, {program.dtype}, {shapes}\n{program.text}\n"
    return Finding("WRONG" if flaw else "equal", text, flaw or "")


@contextlib.contextmanager
def _settings(seed: int, device: str) -> Iterator[None]:
    """Half the programs are scheduled as if they were large, so that they reach every path."""
    with contextlib.ExitStack() as stack:
        if device == "cpu":
            stack.enter_context(jit.as_gpu("sm_90" if seed % 4 < 2 else "sm_75"))
        if seed % 2:
            stack.enter_context(
                mock.patch.multiple(splitting, LARGE=0, SHORTEST_RUN=4, SHORTEST_CHUNK=1)
            )
            stack.enter_context(
                mock.patch.multiple(
                    schedule,
                    MOST_LANES=32,
                    MOST_THREADS=32,
                    LANE_ELEMENTS=4,
                    FEW_ELEMENTS=0,
                    SHORTEST_UNALIGNED_ROW=32,
                )
            )
        yield


def _moved(tensor: Tensor, device: str) -> Tensor:
    storage = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage()).to(device)
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def flaw_in(fn: Callable[..., Any], tensors: Sequence[Tensor], *, faults: bool) -> str | None:
    """How the fused function and its gradients differ from PyTorch's, if they do."""
    grads: list[Tensor] = []

    def both_passes(function: Callable[..., Any], inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = function(*inputs)
        outputs = [outputs] if isinstance(outputs, Tensor) else list(outputs)
        wanted = [each for each in inputs if each.requires_grad]
        if not wanted:
            return outputs
        generator = torch.Generator().manual_seed(0)
        grads[:] = grads or [torch.randn(y.shape, generator=generator).to(y) for y in outputs]
        given = [grad.to(y.dtype) for grad, y in zip(grads, outputs, strict=True)]
        return outputs + list(torch.autograd.grad(outputs, wanted, given, materialize_grads=True))

    # A backward pass that was left to PyTorch would prove nothing.
    with mock.patch(
        "warpwise.fusion.program.by_recomputing", side_effect=FusionError("eager backward")
    ):
        if faults:
            report = jit.trace(lambda: both_passes(fuse(fn), tensors))
            if report.faults:
                return str(report.faults[0])
        got = report.result if faults else both_passes(fuse(fn), tensors)
    eager = both_passes(fn, tensors)
    exact = both_passes(fn, _as(torch.float64, tensors))
    # Eager's own error shows how well conditioned the program is. Float64's cannot be seen, so it
    # is scaled from float32's.
    is_double = tensors[0].dtype == torch.float64
    rough = both_passes(fn, _as(torch.float32, tensors)) if is_double else eager
    for place, (ours, theirs, truth) in enumerate(zip(got, eager, exact, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"result {place} is {ours.dtype}{list(ours.shape)}"
        eps, scale = torch.finfo(ours.dtype).eps, truth.abs().nan_to_num(0, 0).max() + 1
        eagers = _error(rough[place], truth).max() * eps / torch.finfo(rough[place].dtype).eps
        allowed = 4 * eagers + (4 if ours.itemsize == 2 else 256) * eps * scale
        error = _error(ours, truth)
        if not (error <= allowed).all():
            return f"result {place} is off by {error.max():.3g}, where {allowed:.3g} is allowed"
    return None


def _as(dtype: torch.dtype, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [each.to(dtype) if each.is_floating_point() else each for each in tensors]


def _error(got: Tensor, truth: Tensor) -> Tensor:
    is_same = (got == truth) | (got.isnan() & truth.isnan())
    return torch.where(is_same, 0, (got.double() - truth).abs().nan_to_num(math.inf, math.inf))
