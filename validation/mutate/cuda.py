"""Finds the places to mutate in CUDA C++.

It relies on clang-format's spacing, in which `a < b` is a comparison and `f<T>` is not.
"""

import re
from collections.abc import Iterator

from validation.mutate import numbers
from validation.mutate.edit import Edit, Mutation
from validation.mutate.launches import Launch

Span = tuple[int, int]

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|^[ \t]*#[^\n]*', re.S | re.M)
_BARRIER = re.compile(r"(?:__syncthreads|__syncwarp|__threadfence|[\w:.()]+\.sync)\([^()]*\)(?=;)")
COMPARISON = re.compile(r"(?<=\s)(?:<|>=)(?=\s)")
_LEAVES = re.compile(r"\s*\{?\s*(?:return|continue|break)\b")
_AXIS = re.compile(r"\b(threadIdx|blockIdx|blockDim|gridDim)\.([xy])\b")
_DIMENSION = re.compile(r"\b(gridDim|blockDim)\.([xyz])\b")
_FUNCTION = re.compile(r"\b__(?:global|device)__[^{;]*\{")
_OTHER = {"x": "y", "y": "x"}
_STARTS_EXPRESSION = re.compile(r"(?:[,;?]|\s:|\s[-+*/]?=|\breturn)\s$")

# `i >= n` is how an early return spells `i < n`.
OFF_BY_ONE = {"<": "<=", ">=": ">"}


def edits(text: str, launch: Launch | None = None) -> Iterator[Edit]:
    code = _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
    for found in _BARRIER.finditer(code):
        yield Edit(*found.span(), "(void)0", Mutation.DROP_BARRIER)
    for found in COMPARISON.finditer(code):
        yield Edit(*found.span(), OFF_BY_ONE[found[0]], Mutation.OFF_BY_ONE)
    yield from _dropped_guards(code)
    yield from _dropped_clamps(code)
    yield from swapped_axes(code)
    yield from numbers.finite_starts(code)
    yield from numbers.moved_thresholds(code)
    for function in _FUNCTION.finditer(code):
        body = function.end(), _closing(code, function.end())
        yield from numbers.swapped_sizes(code, body, re.findall(r"\bint (\w+)", function[0]))
    if launch:
        yield from _fixed_dimensions(code, launch)


def swapped_axes(code: str) -> Iterator[Edit]:
    """One edit for each line that names a thread's or a block's x or y. Numba spells them alike."""
    for line in re.finditer(r".+", code):
        if uses := list(_AXIS.finditer(code, *line.span())):
            start, end = uses[0].start(), uses[-1].end()
            swapped = _AXIS.sub(lambda use: f"{use[1]}.{_OTHER[use[2]]}", code[start:end])
            yield Edit(start, end, swapped, Mutation.SWAP_AXES)


def _fixed_dimensions(code: str, launch: Launch) -> Iterator[Edit]:
    """Only a kernel that asks for its grid is meant for any launch: the others know their block."""
    if "gridDim" in code:
        for found in _DIMENSION.finditer(code):
            sizes = launch.grid if found[1] == "gridDim" else launch.block
            yield Edit(*found.span(), str(sizes["xyz".index(found[2])]), Mutation.FIX_LAUNCH)


def _dropped_guards(code: str) -> Iterator[Edit]:
    """Each test within a condition, in turn, lets every thread through to the guarded work."""

    def drop(terms: list[Span], value: str) -> list[Edit]:
        return [Edit(*term, value, Mutation.DROP_GUARD) for term in terms]

    for found in re.finditer(r"\bif \(", code):
        end = _closing(code, found.end())
        terms = _split(code, (found.end(), end), r"&&|\|\|")
        yield from drop(terms, "false" if _LEAVES.match(code, end + 1) else "true")
    for found in re.finditer(r"\s\?\s", code):
        condition = _expression_start(code, found.start()), found.start()
        yield from drop(_split(code, condition, "&&"), "true")
    for found in re.finditer(r"\bbool \w+ =\s([^;]*)", code):
        yield from drop(_split(code, found.span(1), "&&"), "true")
    for found in re.finditer(r"\bfor \([^;]*;([^;]*);", code):
        yield from drop(_split(code, found.span(1), "&&")[1:], "true")  # the first ends the loop


def _dropped_clamps(code: str) -> Iterator[Edit]:
    """`min(end, size)` is a guard too."""
    for found in re.finditer(r"\b(?:min|max)\(", code):
        end = _closing(code, found.end())
        start, stop = _split(code, (found.end(), end), ",")[0]
        yield Edit(found.start(), end + 1, f"({code[start:stop]})", Mutation.DROP_GUARD)


def _depth_change(character: str) -> int:
    return (character in "([{") - (character in ")]}")


def _closing(code: str, start: int) -> int:
    """Where the bracket that opens just before `start` closes."""
    depth = 1
    for place in range(start, len(code)):
        depth += _depth_change(code[place])
        if depth == 0:
            return place
    raise ValueError(f"a bracket never closes: {code[start - 1 : start + 40]!r}")


def _expression_start(code: str, end: int) -> int:
    depth = 0
    for place in range(end, 0, -1):
        if depth == 0 and _STARTS_EXPRESSION.search(code[max(place - 8, 0) : place]):
            return place
        depth += _depth_change(code[place - 1])
        if depth > 0:
            return place
    return 0


def _split(code: str, span: Span, separator: str) -> list[Span]:
    """The parts between those separators that no bracket encloses, without their spaces."""
    start, end = span
    cuts = [start]
    for found in re.compile(separator).finditer(code, start, end):
        if sum(map(_depth_change, code[start : found.start()])) == 0:
            cuts += found.span()
    cuts.append(end)
    parts = [(first, code[first:last]) for first, last in zip(cuts[::2], cuts[1::2], strict=True)]
    return [(at + len(part) - len(part.lstrip()), at + len(part.rstrip())) for at, part in parts]
