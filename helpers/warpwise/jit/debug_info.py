"""Reads a kernel's parameter names from the DWARF data that a `-G` build appends to its PTX.

The data is written there as assembler directives, not as an ELF file, so DWARF libraries cannot
open it. It is a tree of entries; each starts with the number of an abbreviation that lists its
attributes and their encodings ("forms").
"""

import io
import re
from collections.abc import Iterator

_SUBPROGRAM, _FORMAL_PARAMETER = 0x2E, 0x05
_NAME, _LINKAGE_NAMES = 0x03, (0x2007, 0x6E)
_STRING_FORM = 0x08
_VARIABLE_FORMS = (0x0D, 0x0F, 0x15)
_BLOCK_LENGTH_BYTES = {0x0A: 1, 0x03: 2, 0x04: 4}
_FIXED_FORM_BYTES = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x10: 8, 0x13: 4}
_UNIT_HEADER_BYTES = 11

Abbreviation = tuple[int, bool, list[tuple[int, int]]]  # tag, has children, (attribute, form)s


def parameter_names(debug_ptx: str, entry: str) -> list[str]:
    """The names in order, with "" for an unnamed parameter."""
    names: list[str] = []
    kernel_depth = None
    for depth, tag, strings in _entries(debug_ptx):
        if kernel_depth is None:
            if tag == _SUBPROGRAM and entry in map(strings.get, (_NAME, *_LINKAGE_NAMES)):
                kernel_depth = depth
        elif depth <= kernel_depth:
            break
        elif depth == kernel_depth + 1 and tag == _FORMAL_PARAMETER:
            names.append(strings.get(_NAME) or "")
    return names


def _entries(ptx: str) -> Iterator[tuple[int, int, dict[int, str | None]]]:
    """Each entry's depth in the tree, its tag, and its attributes."""
    abbreviations = _abbreviations(_section(ptx, "debug_abbrev"))
    data = _section(ptx, "debug_info")
    data.seek(_UNIT_HEADER_BYTES)
    depth = 0
    while True:
        if number := _unsigned(data):
            tag, has_children, attributes = abbreviations[number]
            yield depth, tag, {attribute: _read(data, form) for attribute, form in attributes}
            depth += has_children
        else:
            depth -= 1
        if depth <= 0:
            return


def _section(ptx: str, name: str) -> io.BytesIO:
    match = re.search(rf"\.section\s+\.{name}\s*{{([^}}]*)}}", ptx)
    data = bytearray()
    for bits, values in re.findall(r"^\s*\.b(\d+)\s+([^/\n]+)", match[1] if match else "", re.M):
        for value in values.split(","):
            number = int(value) if value.strip().isdigit() else 0  # a label's address is not needed
            data += number.to_bytes(int(bits) // 8, "little")
    return io.BytesIO(data)


def _abbreviations(data: io.BytesIO) -> dict[int, Abbreviation]:
    table = {}
    while number := _unsigned(data):
        tag, has_children = _unsigned(data), bool(_unsigned(data))
        attributes = list(iter(lambda: (_unsigned(data), _unsigned(data)), (0, 0)))
        table[number] = tag, has_children, attributes
    return table


def _read(data: io.BytesIO, form: int) -> str | None:
    """Return a string attribute; step over any other."""
    if form == _STRING_FORM:
        return b"".join(iter(lambda: data.read(1).strip(b"\0"), b"")).decode(errors="replace")
    if form in _VARIABLE_FORMS:
        _unsigned(data)
    elif form in _BLOCK_LENGTH_BYTES:
        data.read(int.from_bytes(data.read(_BLOCK_LENGTH_BYTES[form]), "little"))
    else:
        data.read(_FIXED_FORM_BYTES[form])
    return None


def _unsigned(data: io.BytesIO) -> int:
    """A LEB128 number: seven bits a byte, the top bit set on all bytes but the last."""
    value = shift = 0
    while byte := data.read(1):
        value |= (byte[0] & 0x7F) << shift
        shift += 7
        if byte[0] < 0x80:
            break
    return value
