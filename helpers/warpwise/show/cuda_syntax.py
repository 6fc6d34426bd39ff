"""CUDA C++ as a syntax tree, from tree-sitter."""

import re
from collections.abc import Iterator

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

_CUDA = Language(tree_sitter_cuda.language())
# Blanked out first. The grammar lacks these attributes, and takes one for the name that is being
# declared; and it loses the start of a function that has an #if inside its head.
_UNPARSABLE = re.compile(
    rb"(?<!#define )\b(?:__cluster_dims__|__maxnreg__|__align__|CLUSTER_OF)"
    rb"\((?:[^()\n]|\([^()\n]*\))*\)"
    rb"|^[ \t]*#[ \t]*(?:if|elif|else|endif).*",
    re.MULTILINE,
)


def parse(text: str) -> Node:
    """The tree's root. Each character is given one byte, so a node's offsets index `text`."""
    source = text.encode("ascii", errors="replace")
    source = _UNPARSABLE.sub(lambda found: b" " * len(found[0]), source)
    return Parser(_CUDA).parse(source).root_node


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.named_children:
        yield from walk(child)


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""
