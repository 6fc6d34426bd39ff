"""Finds the places to mutate in Python: Numba kernels, plain code, and CUDA C++ in strings."""

import ast
import dataclasses
import re
from collections.abc import Iterator

from validation.mutate import cuda
from validation.mutate.edit import Edit, Mutation

_BARRIERS = ("syncthreads", "syncwarp", "threadfence", "sync")
_LOOKS_LIKE_CUDA = re.compile(r";[ }]*$|__global__|__device__", re.M)


def edits(text: str) -> Iterator[Edit]:
    source = _Source(text)
    for node in _nodes(ast.parse(text)):
        yield from source.edits_of(node)


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Everything but docstrings and the insides of f-strings, whose pieces are not whole code."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if not is_docstring and not isinstance(node, ast.JoinedStr):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _nodes(child)


class _Source:
    def __init__(self, text: str) -> None:
        self._text = text
        self._lines = text.split("\n")

    def edits_of(self, node: ast.AST) -> Iterator[Edit]:
        match node:
            case ast.Constant(value=str(value)) if _LOOKS_LIKE_CUDA.search(value):
                yield from self._embedded(node)
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name))) if name in _BARRIERS:
                yield Edit(*self._span(node), "pass", Mutation.DROP_BARRIER)
            case ast.If(test=test, body=[ast.Return() | ast.Continue() | ast.Break(), *_]):
                yield from self._dropped(test, "False")
            case ast.If(test=test) | ast.IfExp(test=test):
                yield from self._dropped(test, "True")
            case ast.Compare():
                for found in cuda.COMPARISON.finditer(self._text, *self._span(node)):
                    yield Edit(*found.span(), cuda.OFF_BY_ONE[found[0]], Mutation.OFF_BY_ONE)
            case ast.Assign(
                targets=[ast.Tuple(elts=[x, y, *_])],
                value=ast.Call(func=ast.Attribute(attr="grid")),
            ):
                swapped = f"{ast.unparse(y)}, {ast.unparse(x)}"
                yield Edit(self._span(x)[0], self._span(y)[1], swapped, Mutation.SWAP_AXES)
        if isinstance(node, ast.Assign | ast.AugAssign):
            yield from self._swapped_axes(node.value)
        elif isinstance(node, ast.If | ast.While):
            yield from self._swapped_axes(node.test)
        elif isinstance(node, ast.For):
            yield from self._swapped_axes(node.iter)

    def _dropped(self, test: ast.expr, value: str) -> Iterator[Edit]:
        for term in test.values if isinstance(test, ast.BoolOp) else [test]:
            yield Edit(*self._span(term), value, Mutation.DROP_GUARD)

    def _swapped_axes(self, node: ast.expr) -> Iterator[Edit]:
        if any(
            isinstance(each, ast.Attribute) and each.attr in ("x", "y") for each in _nodes(node)
        ):
            start, end = self._span(node)
            yield from _shifted(cuda.swapped_axes(self._text[start:end]), start)

    def _embedded(self, string: ast.Constant) -> Iterator[Edit]:
        start, end = self._span(string)
        literal = self._text[start:end]
        inside = literal.lstrip("r").lstrip("\"'")
        yield from _shifted(cuda.edits(inside.rstrip("\"'")), end - len(inside))

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, column: int) -> int:
        """The parser counts columns in bytes."""
        before = sum(len(each) + 1 for each in self._lines[: line - 1])
        return before + len(self._lines[line - 1].encode()[:column].decode())


def _shifted(found: Iterator[Edit], by: int) -> Iterator[Edit]:
    return (dataclasses.replace(edit, start=edit.start + by, end=edit.end + by) for edit in found)
