"""Where named functions, structs and classes lie in a source file, with the comments above them."""

import ast
import re
from collections.abc import Iterator

# Comments, literals and preprocessor lines: the places where a brace or a name means nothing.
_NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])' """
    r"""| ^[ \t]*\#(?:\\\n|[^\n])*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_TEMPLATE = re.compile(r"\btemplate\s*<(?:[^<>]|<[^<>]*>)*>")
_ATTRIBUTE = re.compile(
    r"\b(?:__launch_bounds__|__cluster_dims__|__maxnreg__|__align__|alignas|__attribute__)"
    r"\s*\((?:[^()]|\([^()]*\))*\)"
)
_SCOPE = re.compile(r"\s*(?:namespace\b[\w\s:]*|extern\s*)")
_TYPE = re.compile(r"\s*(?:enum\s+class|enum|struct|class|union)\s+(\w+)")
_DECLARED = re.compile(r"(\w+)\s*(?:<[^()]*>\s*)?[(=\[]")

Span = tuple[str, int, int]  # a name, and its first and last lines, counted from 1


def find_definitions(text: str, language: str) -> dict[str, list[range]]:
    """Line numbers by name. Overloads share a name; a member is also listed as "Type.member"."""
    lines = text.split("\n")
    comment: tuple[str, ...]
    if language == "python":
        spans, comment = _python_spans(ast.parse(text).body), ("#",)
    else:
        code = _NOT_CODE.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)
        spans, comment = _cuda_spans(code, 0, len(code)), ("//", "/*", "* ", "*/")
    found: dict[str, list[range]] = {}
    members: dict[str, list[range]] = {}
    for name, first, last in spans:
        while first > 1 and lines[first - 2].lstrip().startswith(comment):
            first -= 1
        found.setdefault(name, []).append(range(first, last + 1))
        members.setdefault(name.rpartition(".")[2], []).append(range(first, last + 1))
    return members | found


def _python_spans(body: list[ast.stmt], prefix: str = "") -> Iterator[Span]:
    for node in body:
        last = node.end_lineno or node.lineno
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min(part.lineno for part in [node, *node.decorator_list])
            yield prefix + node.name, first, last
        if isinstance(node, ast.ClassDef):
            yield from _python_spans(node.body, f"{prefix}{node.name}.")
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                yield prefix + target.id, node.lineno, last


def _cuda_spans(code: str, start: int, end: int, prefix: str = "") -> Iterator[Span]:
    for first, brace, last in _declarations(code, start, end):
        head = _ATTRIBUTE.sub("", _TEMPLATE.sub("", code[first:brace]))
        lines = code.count("\n", 0, first) + 1, code.count("\n", 0, last) + 1
        if _SCOPE.fullmatch(head):
            yield from _cuda_spans(code, brace + 1, last, prefix)
        elif match := _TYPE.match(head):
            yield prefix + match[1], *lines
            yield from _cuda_spans(code, brace + 1, last, f"{prefix}{match[1]}.")
        elif match := _DECLARED.search(head):
            yield prefix + match[1], *lines


def _declarations(code: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Each declaration's first character, opening brace (or else its semicolon), and last one."""
    depth, brace = 0, start
    for match in re.compile(r"[(){};]").finditer(code, start, end):
        mark, at = match[0], match.start()
        if depth == 0 and mark in "{;":
            brace = at
        depth += (mark in "({") - (mark in ")}")
        if depth == 0 and mark in "};":
            yield at + 1 - len(code[start : at + 1].lstrip()), brace, at
            start = at + 1
