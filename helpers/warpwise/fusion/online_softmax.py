"""Spares a looped row one pass: the sum of exp(x - max) is rescaled as the maximum grows."""

from typing import NamedTuple

import torch

from warpwise.fusion.graph import Node
from warpwise.fusion.loops import LoopNest


class Shift(NamedTuple):
    """What a sum of exponentials subtracts from each element."""

    maximum: Node  # the reduction
    avoids_infinity: bool  # logsumexp subtracts 0 in place of an infinite maximum


def rewrite(nest: LoopNest) -> tuple[LoopNest, dict[str, Shift]]:
    """Each such sum takes x as its operand, and so joins the maximum's pass. Also their shifts."""
    by_name, shifts, steps = {step.name: step for step in nest.steps}, {}, []
    for step in nest.steps:
        if step.op == "sum" and (shift := _shift_of(by_name[step.operands[0]], by_name, nest)):
            shifts[step.name] = shift
            step = step._replace(operands=shift.maximum.operands)
        steps.append(step)
    return nest._replace(steps=tuple(steps)), shifts


def _shift_of(term: Node, steps: dict[str, Node], nest: LoopNest) -> Shift | None:
    if term.op != "quick_exp" or (difference := steps[term.operands[0]]).op != "sub":
        return None
    if any(x.dtype != torch.float32 or x.name in nest.rounded for x in (term, difference)):
        return None
    x, subtracted = (steps[name] for name in difference.operands)
    maximum = _unless_infinite(subtracted, steps) or subtracted
    if maximum.op != "amax" or maximum.operands != (x.name,) or maximum.dtype != torch.float32:
        return None
    return Shift(maximum, avoids_infinity=maximum is not subtracted)


def _unless_infinite(step: Node, steps: dict[str, Node]) -> Node | None:
    """The m in `where(isinf(m), 0, m)`."""
    if step.op != "where":
        return None
    test, zero, value = (steps[name] for name in step.operands)
    if zero.op == "fill":
        zero = steps[zero.operands[0]]
    is_zero = zero.op == "constant" and zero.value == 0
    return value if is_zero and (test.op, test.operands) == ("isinf", (value.name,)) else None
