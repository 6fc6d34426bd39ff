"""Runs samples fused and in eager PyTorch, and says where the two disagree."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from validation.fusion.samples import Sample
from warpwise.fusion import fuse


class Finding(NamedTuple):
    verdict: Literal["equal", "both refuse", "refused", "no result", "WRONG"]
    text: str
    detail: str = ""


def check(
    samples: Sequence[Sample], values: dict[str, Any], *, numbers_as_parameters: bool = False
) -> Iterator[Finding]:
    """All the samples that can be fused become one function, since compiling is the slow part."""
    accepted = []
    for sample in samples:
        fn, args = _function([sample.text], values)
        expected = _eager(fn, args)
        try:
            fuse(fn).graph(*args)
        except TypeError as error:  # a FusionError, or PyTorch's own for a wrong argument
            verdict: Any = "refused" if isinstance(expected, Tensor) else "both refuse"
            yield Finding(verdict, sample.text, str(error))
            continue
        if isinstance(expected, Tensor):
            accepted.append((sample, expected))
        elif "ZeroDivisionError" in expected or "overflow" in expected:  # a tensor's values did it
            yield Finding("no result", sample.text, expected)
        else:
            yield Finding("WRONG", sample.text, f"accepted, but PyTorch says: {expected}")
    if not accepted:
        return
    fn, args = _function([sample.text for sample, _ in accepted], values)
    results = fuse(fn)(*args, 0 if numbers_as_parameters else None)
    for (sample, expected), got in zip(accepted, results, strict=True):
        flaw = _difference(got, expected, sample.exact)
        if flaw and got.shape == expected.shape and (got.is_cpu or not sample.exact):
            # PyTorch does not always agree with itself. Only its vector loop on the CPU gives NaN
            # for 1.0 % 1e-308, and only on a GPU is a float64 hardsigmoid as coarse as a float32.
            fn, args = _function([sample.text], values)
            plain = _eager(fn, list(map(_for_the_plain_cpu_loop, args)))
            if isinstance(plain, Tensor) and plain.dtype == expected.dtype:
                plain = plain.to(got.device)
                either = torch.where(_wrong(got, plain, sample.exact), expected, plain)
                flaw = _difference(got, either, sample.exact)
        yield Finding("WRONG" if flaw else "equal", sample.text, flaw)


def _function(texts: list[str], values: dict[str, Any]) -> tuple[Callable[..., Any], list[Any]]:
    body = ", ".join(texts)
    names = [name for name in dict.fromkeys(re.findall(r"\w+", body)) if name in values]
    # Given a number, even an unused one, `fuse` passes all numbers to the kernel as parameters.
    source = f"lambda {', '.join(names)}, unused=None: [{body}]"
    return eval(source, {"torch": torch, "F": F, "math": math}), [values[name] for name in names]


def _eager(fn: Callable[..., Any], args: list[Any]) -> Any:
    """The result, or else the error's text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return fn(*args)[0]
    except (RuntimeError, TypeError, ValueError, OverflowError) as error:
        return str(error)


def _for_the_plain_cpu_loop(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return torch.stack([value.cpu(), value.cpu()], dim=-1)[..., 0]  # it has gaps


def _difference(got: Tensor, expected: Tensor, exact: bool) -> str:
    kinds = [(each.dtype, tuple(each.shape), each.device) for each in (got, expected)]
    if kinds[0] != kinds[1]:
        return f"{kinds[0]}, not {kinds[1]}"
    wrong = _wrong(got, expected, exact)
    if not wrong.any():
        return ""
    place = int(wrong.flatten().nonzero()[0])
    ours, theirs = got.flatten()[place].item(), expected.flatten()[place].item()
    return f"{int(wrong.sum())} differ; at {place}: {ours!r}, not {theirs!r}"


def _wrong(got: Tensor, expected: Tensor, exact: bool) -> Tensor:
    wrong = (got != expected) & ~(got.isnan() & expected.isnan())
    if not exact and got.is_floating_point():
        # Two roundings in 16 bits, or a library's error. Terms of about 1 may have cancelled.
        relative = torch.finfo(got.dtype).eps * (2 if got.itemsize == 2 else 16)
        wrong &= ~torch.isclose(got.double(), expected.double(), rtol=relative, atol=relative)
    return wrong
