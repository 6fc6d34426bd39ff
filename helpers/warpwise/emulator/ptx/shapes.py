"""The shape of a shared array, read from its declaration: PTX keeps only the size in bytes.

The reading is rough, so a shape is believed only if it gives exactly that size. It goes by
patterns because tree-sitter misreads a declaration that has a macro or `__align__` before its type.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator

_ITEMSIZES = {
    1: "char bool int8 uint8 int8_t uint8_t",
    2: "half __half __nv_bfloat16 short float16 int16 uint16",
    4: "float int unsigned half2 __half2 float32 int32 uint32 int32_t uint32_t",
    8: "double float2 int2 float64 int64 uint64 int64_t uint64_t",
    16: "float4 int4 uint4 double2",
}
_ITEMSIZE_OF = {name: size for size, names in _ITEMSIZES.items() for name in names.split()}
_CONSTANT = re.compile(r"#define[ \t]+(\w+)[ \t]+([^\n]+?)\s*(?://|$)|(\w+) = ([^;,#\n]+)", re.M)
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
}
_LARGEST_GUESS = 1024


def declared_shape(name: str, size: int, itemsize: int, text: str) -> tuple[tuple[int, ...], int]:
    """The shape and the size of an element. `itemsize` is a guess, for types that are not known."""
    constants: dict[str, int] = {}
    for match in _CONSTANT.finditer(text):
        if (value := _evaluate(_parse(match[2] or match[4]), constants)) is not None:
            constants[match[1] or match[3]] = value
    for words, lengths in _declarations(name, text):
        known = next((_ITEMSIZE_OF[word] for word in words if word in _ITEMSIZE_OF), itemsize)
        expressions = [_parse(length) for length in lengths]
        names = set(re.findall(r"[A-Za-z_]\w*", " ".join(lengths))) - constants.keys()
        # One name that the text does not define, such as a template's parameter, can be solved for.
        for guess in range(1, _LARGEST_GUESS + 1) if len(names) == 1 else [0]:
            values = constants | dict.fromkeys(names, guess) if guess else constants
            shape = tuple(_evaluate(each, values) or 0 for each in expressions)
            if math.prod(shape) * known == size and min(shape, default=1) > 0:
                return shape, known
    return (size // itemsize,), itemsize


def _declarations(name: str, text: str) -> Iterator[tuple[list[str], list[str]]]:
    """The words that may name the element's type, and the text of each length."""
    name = re.escape(name)
    for match in re.finditer(rf"__shared__([^;]*?)\b{name}\s*((?:\[[^\]]*\])*)\s*[;,]", text):
        yield re.findall(r"\w+", match[1]), re.findall(r"\[([^\]]*)\]", match[2])
    numba = rf"\b{name}\s*=\s*[\w.]*shared\.array\(\s*(?:shape\s*=\s*)?(\([^)]*\)|[^,]*),([^)]*)"
    for match in re.finditer(numba, text):
        lengths = [each for each in match[1].strip("()").split(",") if each.strip()]
        yield re.findall(r"\w+", match[2]), lengths


def _parse(expression: str) -> ast.expr | None:
    if not re.fullmatch(r"[\w\s()+*/-]{1,80}", expression) or re.search(
        r"\b\d+[^\W\d]", expression
    ):
        return None
    try:
        return ast.parse(expression.strip(), mode="eval").body
    except SyntaxError:
        return None


def _evaluate(node: ast.expr | None, values: dict[str, int]) -> int | None:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return values.get(name)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            a, b = _evaluate(left, values), _evaluate(right, values)
            if (
                a is not None
                and b is not None
                and (b or isinstance(sign, ast.Add | ast.Sub | ast.Mult))
            ):
                return _OPERATORS[type(sign)](a, b)
    return None
