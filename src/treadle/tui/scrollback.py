"""Finished lines on their way to the terminal, which keeps them. Treadle does not."""

from collections.abc import Iterable

from treadle.tui.lines import Line


class Scrollback:
    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._in_list = False

    def add(self, block: list[Line], *, item: bool = False) -> None:
        """Blocks have an empty line between them, unless both are one-line items."""
        if block:
            item = item and len(block) == 1
            self.extend(block if item and self._in_list else [[], *block])
            self._in_list = item

    def extend(self, lines: Iterable[Line]) -> None:
        """More of the last block."""
        self._lines += lines

    def take(self) -> list[Line]:
        lines, self._lines = self._lines, []
        return lines
