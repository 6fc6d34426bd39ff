"""Turns one call of a PyTorch function into nodes, or refuses it."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch

from warpwise.fusion import eager
from warpwise.fusion.builder import Builder
from warpwise.fusion.graph import FusionError, Proxy
from warpwise.fusion.questions import name_of
from warpwise.fusion.spellings import SPELLING_OF
from warpwise.jit import rehearsal


class Effect(NamedTuple):
    result: Proxy
    in_place: bool  # the result replaces the first argument's value
    is_first_argument: bool  # the call returns that very tensor


def record_call(
    builder: Builder, func: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
) -> Effect:
    """Add the call's nodes to the graph. Each tensor among the arguments is given as its proxy."""
    # As text, 1 is not 1.0 and 0.0 is not -0.0.
    numbers = [repr(x) for x in (*args, *kwargs.values()) if type(x) is not Proxy]
    context = (*eager.modes(), rehearsal.current is None, *numbers)
    try:
        piece, effect = _translate(
            func, tuple(args), tuple(kwargs.items()), builder.constants, builder.count, context
        )
    except FusionError:
        raise
    except TypeError as error:
        shown = ["tensor" if isinstance(value, Proxy) else repr(value) for value in args]
        shown += [f"{key}=..." for key in kwargs]
        raise FusionError(f"cannot fuse {name_of(func)}({', '.join(shown)})") from error
    builder.extend(piece)
    return effect


# A module is traced on every call, and nearly always makes the calls that it made last time.
@functools.lru_cache(4096)
def _translate(
    func: Callable[..., Any],
    args: tuple[Any, ...],
    keywords: tuple[tuple[str, Any], ...],
    constants: bool,
    count: int,
    context: Hashable,  # the rest of what the answer depends on
) -> tuple[Builder, Effect]:
    name, piece = name_of(func), Builder(constants, count)
    options = {key: value for key, value in keywords if key != "inplace"}
    result = SPELLING_OF[func](piece, *args, **options)
    outcome = eager.outcome_of(name, func, args, dict(keywords))
    if outcome.device != result.device and result.device != torch.device("meta"):
        raise FusionError(f"cannot fuse {name}: it moves a tensor to {outcome.device}")
    if outcome.in_place:
        if result.node.shape != args[0].node.shape:
            raise FusionError(f"the result of {name} does not fit the tensor that it overwrites")
        return piece, Effect(piece.convert("promote", result, outcome.dtype), True, True)
    is_first = outcome.is_first_argument and result is args[0]
    return piece, Effect(piece.convert("cast", result, outcome.dtype), False, is_first)
