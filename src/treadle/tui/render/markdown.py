"""Markdown as it streams. Text goes in, and rows come out as soon as they can no longer change.

- Only the open line is ever rendered twice, and only a table waits for its end.
- How the text was split into pieces makes no difference to the rows.
- Code has no margin and is never broken, so that what is selected can be pasted.
"""

import re

from treadle.tui.lines import MEASURE, Line, band, chop, clean, hang, plain, styled, width, wrap
from treadle.tui.render.highlight import Highlighter
from treadle.tui.render.inline import MARKUP, inline
from treadle.tui.render.tables import table

PREVIEW_LIMIT = 4000
"""Of a longer open line, the end is shown as it is."""
_FENCE = r"( *(?:[-*+] +|\d+[.)] +)?)(`{3,}(?=[^`]*$)|~{3,}) *([\w+#-]*)"
_ITEM = r"( *)([-*+]|\d{1,9}[.)]) +(?:\[([ xX])\] +)?"


class Markdown:
    def __init__(self) -> None:
        self._open = ""
        self._given = 0
        """How many rows of the open line are out already."""
        self._given_room = 0
        self._fence: re.Match[str] | None = None
        self._code = Highlighter("")
        self._table: list[str] = []
        self._begun = self._gap = False
        self._may_indent = True
        """Whether an indented line would be code: not in a list, nor right after a paragraph."""
        self._in_list = False

    def feed(self, text: str, room: int) -> list[Line]:
        *whole, self._open = (self._open + text).split("\n")
        return [row for line in whole for row in self._line(clean(line), room)]

    def end(self, room: int) -> list[Line]:
        return self.feed("\n" if self._open else "", room) + self._end_table(room)

    def peek(self, room: int) -> tuple[list[Line], list[Line]]:
        """More rows that are final although their line is open, and those that are not."""
        text = clean(self._open[-PREVIEW_LIMIT:])
        if self._fence:
            rows = chop([("", self._dedented(text))], room) if text.strip("`~ ") else []
            return [], self._spaced([styled("text on_panel", row) for row in rows]) if rows else []
        if self._table or text.lstrip().startswith("|"):
            return [], self._spaced(table([*self._table[:40], text], room))
        if not text.strip("#`~-*_>+ ") or re.match(_FENCE, text):
            return [], []
        if len(self._open) > PREVIEW_LIMIT or self._is_indented_code(text):
            return [], self._spaced(chop([("", text.strip())], room)[-3:])
        rows = self._rest(text, room)
        # Markup that is not closed may yet change its own row, and how the one before it ends.
        undecided = (n for n, row in enumerate(rows) if re.search(MARKUP, plain(row)))
        if not (settled := rows[: max(0, next(undecided, len(rows)) - 1)]):
            return [], self._spaced(rows)
        self._given_room = self._given_room if self._given else room
        self._given += len(settled)
        return self._out(settled), rows[len(settled) :]

    def _line(self, text: str, room: int) -> list[Line]:
        if self._fence:
            return self._code_line(text, self._fence[2])
        if text.lstrip().startswith("|"):
            self._table.append(text)
            return []
        rows = self._end_table(room)
        if not text.strip():
            self._gap, self._may_indent = self._begun, not self._in_list
        elif self._is_indented_code(text):
            rows += self._out([band("panel", [("", text[4:])])])
        elif fence := re.match(_FENCE, text):
            self._fence, self._code = fence, Highlighter(fence[3])
            self._gap = self._begun
        else:
            rows += self._out(self._rest(text, room))
            self._in_list = bool(re.match(_ITEM, text)) or (self._in_list and text[0] == " ")
            self._may_indent = False
        self._given = 0
        return rows

    def _code_line(self, text: str, fence: str) -> list[Line]:
        if text.strip().startswith(fence) and not text.strip().strip(fence[0]):
            self._fence, self._gap = None, self._begun
            return []
        return self._out([band("panel", self._code.line(self._dedented(text)))])

    def _is_indented_code(self, text: str) -> bool:
        return self._may_indent and text.startswith("    ") and not re.match(_FENCE, text)

    def _dedented(self, text: str) -> str:
        indent = len(self._fence[1]) if self._fence else 0
        return text[:indent].lstrip() + text[indent:]

    def _end_table(self, room: int) -> list[Line]:
        source, self._table = self._table, []
        return self._out(table(source, room)) if source else []

    def _rest(self, text: str, room: int) -> list[Line]:
        """A line that has begun to leave keeps its width, even if the terminal does not."""
        return _prose(text, min(MEASURE, self._given_room if self._given else room))[self._given :]

    def _spaced(self, rows: list[Line]) -> list[Line]:
        return [[], *rows] if self._gap else rows

    def _out(self, rows: list[Line]) -> list[Line]:
        rows = self._spaced(rows)
        self._begun, self._gap = True, False
        return rows


def markdown(text: str, room: int) -> list[Line]:
    stream = Markdown()
    return stream.feed(text, room) + stream.end(room)


def _prose(text: str, room: int) -> list[Line]:
    if heading := re.match(r" {0,3}(#{1,6}) +", text):
        style = "bold accent" if len(heading[1]) < 3 else "bold"
        return wrap(styled(style, inline(text[heading.end() :])), room)
    if re.fullmatch(r" {0,3}([-*_])(?: *\1){2,} *", text):
        return [[("faint", "─" * min(room, 40))]]
    if quote := re.match(r" *(?:> ?)+", text):
        bar = [("faint", "│ " * min(quote[0].count(">"), 3))]
        body = styled("muted italic", inline(text[quote.end() :]))
        return hang(bar, wrap(body, room - width(bar)), bar)
    if item := re.match(_ITEM, text):
        indent, body = item[1], inline(text[item.end() :])
        marker = [("accent", f"{indent}{_bullet(item)} ")]
    else:
        body = inline(text.lstrip())
        marker = [("", text[: len(text) - len(text.lstrip())])]
    return hang(marker, wrap(body, max(room - width(marker), room // 2)))


def _bullet(item: re.Match[str]) -> str:
    if item[3]:
        return "○" if item[3] == " " else "✓"
    return item[2] if item[2][0].isdigit() else "◦" if item[1] else "•"
