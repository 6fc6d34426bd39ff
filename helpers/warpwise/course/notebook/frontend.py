"""What the notebook's page tells the kernel about the running cell, and cells sent back to it."""

import ast
from typing import Any

from IPython.core.getipython import get_ipython

Place = tuple[str, str]  # a browser tab, and a cell's ID: another tab may hold a stale copy of it

_last_run: dict[Place, str] = {}


def cell_was_edited(text: str) -> bool:
    """Whether the running cell held other text when this tab last ran it."""
    if (place := _place()) is None:
        return False
    before, _last_run[place] = _last_run.get(place, text), text
    return before != text


def offer_cell(source: str) -> None:
    """It replaces a cell that is one call and nothing else, and goes under any other."""
    if shell := get_ipython():
        running = _request().get("content", {}).get("code", "")
        shell.set_next_input(source, replace=_is_one_call(running))
    if place := _place():
        _last_run.pop(place, None)  # this change is not the learner's


def _place() -> Place | None:
    request = _request()
    metadata = request.get("metadata", {})
    cell = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return (request["header"]["session"], cell) if cell else None


def _request() -> dict[str, Any]:
    """The execute_request that the kernel is working on. A terminal's shell has none."""
    return getattr(get_ipython(), "parent_header", None) or {}


def _is_one_call(code: str) -> bool:
    try:
        expression = ast.parse(code.strip(), mode="eval").body
    except SyntaxError:
        return False
    name = ast.unparse(expression.func) if isinstance(expression, ast.Call) else ""
    return name in ("ww.reset", "ww.history") and "#" not in code
