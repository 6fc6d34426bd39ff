"""The names that variables have in the source, recovered from their symbols."""

import re

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NUMBA_SYMBOL = re.compile(r"_cudapy_smem(?:_(\d+))?")
_NUMBA_DECLARATION = re.compile(r"^[^#\n]*?(\w+)\s*=\s*[\w.]*shared\.array\(", re.MULTILINE)


def demangle(symbol: str) -> str:
    """The last name in a C++ symbol: `tile` for _ZZ6matmulPfE4tile."""
    if not symbol.startswith("_Z"):
        return symbol
    # A name follows its length. After it may come the E that closes a namespace, or a number
    # that tells apart the variables of one function that share a name.
    for ending in ("", "E", r"_\d", r"__\d+_"):
        if match := re.fullmatch(f"(.*){ending}", symbol):
            stem = match[1]
            for length in range(1, len(stem)):
                if stem[:-length].endswith(str(length)) and not stem[-length].isdigit():
                    return stem[-length:]
    return symbol


def lacks_initializer(name: str, source: str) -> bool:
    """Whether C++ source declares a __constant__ variable of this name, and gives it no value."""
    # No job for tree-sitter, which takes the type for the name in `MACRO float table[4];`.
    code, word = _COMMENT.sub(" ", source), rf"(?<![\w$]){re.escape(name)}\b"
    statements = [each for each in re.findall(r"__constant__[^;]*;", code) if re.search(word, each)]
    declarations = " ".join(statements) or code  # a macro may hide the keyword
    has_value = re.search(word + r"\s*(\[[^\]]*\]\s*)*(=(?!=)|[{(])", declarations)
    return re.search(word, declarations) is not None and not has_value


def without_other_functions(python: str, lines: set[int]) -> str:
    """Python source, less the bodies of the functions that have none of these lines."""
    kept: list[str] = []
    first = 1
    for part in re.split(r"(?m)^(?=[ \t]*def )", python):
        is_used = not lines.isdisjoint(range(first, first + part.count("\n") + 1))
        kept += [line for line in part.splitlines() if is_used or not line[:1].isspace()]
        first += part.count("\n")
    return "\n".join(kept)


def shared_array_names(symbols: list[str], source: str) -> dict[str, str]:
    """A distinct name for each symbol. Numba numbers its arrays in the order of the source."""
    names = {}
    for symbol in symbols:
        # The optimiser splits up an array whose indices are all constants, and numbers the parts.
        whole, is_part, _ = symbol.partition("_$_")
        names[symbol] = f"an element of {demangle(whole)}" if is_part else demangle(symbol)
    numbered = sorted(
        (int(match[1] or 0), symbol)
        for symbol in symbols
        if (match := _NUMBA_SYMBOL.fullmatch(symbol))
    )
    if numbered:
        declared = _NUMBA_DECLARATION.findall(source)
        if len(declared) != len(numbered):
            declared = [f"shared_array_{count + 1}" for count in range(len(numbered))]
        names.update({symbol: name for (_, symbol), name in zip(numbered, declared, strict=True)})
    return names
