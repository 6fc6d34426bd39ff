"""printf: reads one thread's format and arguments from memory, and formats them as C does."""

import re
import struct

from warpwise.emulator.machine import private
from warpwise.emulator.machine.group import Group
from warpwise.emulator.values import UNSIGNED

_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|t|j|L)?([a-zA-Z%])")
_LONGEST_STRING = 1 << 16


class ThreadMemory:
    """Memory as one thread sees it. Bytes that are not there read as zero."""

    def __init__(self, group: Group, thread: int) -> None:
        self.group = group
        self.row, self.column = divmod(thread, group.lanes.table.columns)

    def read(self, address: int, size: int) -> bytes:
        region = self.group.batch.launch.space.find(address)
        if region is None or not 0 <= (offset := address - region.start) < region.size:
            return bytes(size)
        if region.space == "local":
            pieces = self.group.frames[region.depth].local
            value = private.load(pieces, region.frame_offset + offset, UNSIGNED[size])
            if value.ndim:
                value = value[self.row % value.shape[0], self.column % value.shape[1]]
            return value.tobytes()
        start = self.row * region.pitch + offset
        return region.data[start : start + size].tobytes().ljust(size, b"\0")

    def string(self, address: int) -> str:
        region = self.group.batch.launch.space.find(address)
        step = 1 if region and region.space == "local" else 256
        text = b""
        while b"\0" not in text and len(text) < _LONGEST_STRING:
            text += self.read(address + len(text), step)
        return text.partition(b"\0")[0].decode(errors="replace")


def format_message(memory: ThreadMemory, format_address: int, arguments_address: int) -> str:
    position = 0

    def next_argument(code: str) -> int:
        nonlocal position
        size = struct.calcsize("<" + code)
        position += -position % size + size
        return struct.unpack("<" + code, memory.read(arguments_address + position - size, size))[0]

    def convert(match: re.Match[str]) -> str:
        flags, width, precision, length, kind = match.groups()
        if kind not in "diuxXocspfFeEgGaA":
            return "%" if kind == "%" else match[0]
        width, precision = (
            str(next_argument("i")) if each == "*" else each for each in (width, precision)
        )
        start = f"%{flags}{width}" + ("" if precision is None else f".{precision}")
        if kind == "s":
            return f"{start}s" % memory.string(next_argument("q"))
        if kind == "p":
            return f"{start}s" % hex(next_argument("Q"))
        if kind in "aA":
            return f"{start}s" % float(next_argument("d")).hex()
        if kind in "fFeEgG":
            return f"{start}{kind}" % next_argument("d")
        code = "i" if length in (None, "h", "hh") else "q"
        value = next_argument(code if kind in "di" else code.upper())
        return f"{start}{kind}" % (value & 0xFF if kind == "c" else value)

    return _CONVERSION.sub(convert, memory.string(format_address))
