"""One page of a text, read in bounded memory whatever its size and line length."""

from collections.abc import Iterator
from typing import TextIO

from msgspec import Struct

from treadle.core.errors import ToolError
from treadle.core.text import count

MAX_LINES = 2000
MAX_LINE_LENGTH = 2000
_BLOCK = 1 << 20


class Page(Struct, frozen=True):
    first: int
    lines: int
    characters: int

    @classmethod
    def of(cls, offset: int, limit: int | None, characters: int) -> "Page":
        if offset < 0 or (limit is not None and limit < 1):
            raise ToolError("offset is a line number from 1, and limit a number of lines.")
        return cls(max(offset, 1), min(limit or MAX_LINES, MAX_LINES), characters)

    def cut(self, stream: TextIO) -> str:
        """The page's lines, then how to get the next. Only `\\n` may end a line of `stream`."""
        kept: list[str] = []
        room = self.characters
        for line in _lines(stream, skip=self.first - 1):
            room -= len(line) + 1
            if len(kept) == self.lines or (kept and room < 0):
                last = self.first + len(kept) - 1
                return "\n".join([*kept, f"[Lines {self.first}-{last}. More: offset={last + 1}]"])
            kept.append(line)
        return "\n".join(kept) if any(kept) else f"({count(len(kept), 'blank line')})"


def _lines(stream: TextIO, skip: int) -> Iterator[str]:
    passed, start, dropped = 0, "", 0
    while block := stream.read(_BLOCK):
        if passed + (ends := block.count("\n")) < skip:
            passed, start = passed + ends, block.rpartition("\n")[2][:1]
            continue
        *whole, rest = (start + block).split("\n")
        for line in whole:
            passed += 1
            if passed > skip:
                yield _clipped(line.removesuffix("\r"), dropped)
            dropped = 0
        start, dropped = rest[:_BLOCK], dropped + len(rest[_BLOCK:])
    if skip and passed + bool(start) <= skip:
        raise ToolError(f"offset is past the end: there are {count(passed + bool(start), 'line')}.")
    if start:
        yield _clipped(start, dropped)


def _clipped(line: str, dropped: int) -> str:
    if len(line) <= MAX_LINE_LENGTH:
        return line
    more = len(line) + dropped - MAX_LINE_LENGTH
    return f"{line[:MAX_LINE_LENGTH]}[… {more:,} more characters; see them with bash and cut -c]"
