"""Where named functions, structs and classes lie in a source file, with the comments above them."""

import ast
from collections.abc import Iterator

from tree_sitter import Node

from warpwise.show import cuda_syntax

_TYPES = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_DECLARATIONS = ("function_definition", "declaration", "field_declaration")

Span = tuple[str, int, int]  # a name, and its first and last lines, counted from 1


def find_definitions(text: str, language: str) -> dict[str, list[range]]:
    """Line numbers by name. Overloads share a name; a member is also listed as "Type.member"."""
    lines = text.split("\n")
    comment: tuple[str, ...]
    if language == "python":
        spans, comment = _python_spans(ast.parse(text).body), ("#",)
    else:
        spans, comment = _cuda_spans(cuda_syntax.parse(text)), ("//", "/*", "* ", "*/")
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


def _cuda_spans(scope: Node, prefix: str = "") -> Iterator[Span]:
    for node in scope.named_children:
        whole = scope if scope.type == "template_declaration" else node
        lines = whole.start_point.row + 1, whole.end_point.row + 1
        if node.type in (*_TYPES, "alias_declaration"):
            name = prefix + _name(node)
            yield name, *lines
            if members := node.child_by_field_name("body"):
                yield from _cuda_spans(members, f"{name}.")
        elif node.type in _DECLARATIONS:
            for declared in node.children_by_field_name("declarator"):
                yield prefix + _name(declared), *lines
            if (kind := node.child_by_field_name("type")) and kind.type in _TYPES:
                yield from _cuda_spans(node, prefix)  # a struct within a struct
        else:  # such as a namespace or a template
            yield from _cuda_spans(node, prefix)


def _name(node: Node) -> str:
    """C++ wraps a name in declarators: `*x[4]` is a pointer to an array of x."""
    inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
    if node.type == "reference_declarator":
        inner = node.named_children[0]
    return _name(inner) if inner else cuda_syntax.text_of(node)
