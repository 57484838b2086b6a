"""Styled text, measured in cells.

A style stands beside its text, never inside it, so no outside text can be read as markup.
"""

import re
from collections.abc import Iterable, Iterator

from wcwidth import iter_graphemes, wcswidth

from treadle.core.secrets import redact
from treadle.core.text import printable

Span = tuple[str, str]
"""A style and its text. A style is words: a theme's colours, `on_` one, `bold` and the like."""
Line = list[Span]
"""An empty last span fills the rest of the row with its background, adding no spaces."""

MEASURE = 120
"""Prose is no wider than this, however wide the terminal is."""
GLUE = "\0"
"""Stands for a space at which `wrap` must not break."""


def clean(text: str) -> str:
    """Outside text as it may be shown: no escapes, tabs or keys."""
    return redact(printable(text)).expandtabs(4)


def spelled_out(text: str) -> str:
    """For approvals, which must hide nothing: what `clean` would drop is shown as an escape."""
    hidden = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]"
    return clean(re.sub(hidden, lambda found: ascii(found[0])[1:-1], text))


def cells(text: str) -> int:
    return len(text) if text.isascii() else max(0, wcswidth(text.replace(GLUE, " ")))


def graphemes(text: str) -> Iterable[str]:
    return text if text.isascii() else iter_graphemes(text)


def plain(line: Line) -> str:
    return "".join([text for _, text in line])


def width(line: Line) -> int:
    return cells(plain(line))


def styled(style: str, line: Line) -> Line:
    """The line on top of `style`: its own styles win."""
    return [(f"{style} {own}", text) for own, text in line]


def band(background: str, line: Line) -> Line:
    return styled(f"text on_{background}", [*line, ("", "")])


def chop(line: Line, room: int) -> list[Line]:
    """Rows of at most `room` cells, broken anywhere but inside a grapheme."""
    return [line] if width(line) <= room else list(_chopped(line, max(2, room)))


def clip(line: Line, room: int) -> Line:
    if width(line) <= room:
        return line
    fill = [] if line[-1][1] else line[-1:]
    first = next(_chopped(line, max(1, room - 1)))
    return [*first, (first[-1][0] if first else "", "…"), *fill]


def wrap(line: Line, room: int) -> list[Line]:
    """Rows broken at spaces, or between wide characters. A longer word gets a row of its own."""
    rows: list[Line] = [[]]
    used = 0
    for gap, word in [([], line)] if width(line) <= room else _words(line):
        size = width(gap) + width(word)
        if used and used + size > room:
            rows.append([])
            gap, used, size = [], 0, width(word)
        rows[-1] += [(style, text.replace(GLUE, " ")) for style, text in gap + word]
        used += size
    return rows


def hang(first: Line, rows: Iterable[Line], rest: Line | None = None) -> list[Line]:
    """The rows behind `first`, and from the second on behind `rest`, or as many spaces."""
    rest = [("", " " * width(first))] if rest is None else rest
    return [(rest if number else first) + row for number, row in enumerate(rows)]


def paragraphs(style: str, text: str, room: int) -> list[Line]:
    """Outside text as rows that fit, whatever its words."""
    wrapped = (row for line in clean(text).split("\n") for row in wrap([(style, line)], room))
    return [piece for row in wrapped for piece in chop(row, room)]


def _chopped(line: Line, room: int) -> Iterator[Line]:
    row: Line = []
    free = room
    for style, text in line:
        start = end = 0
        for grapheme in graphemes(text):
            size = cells(grapheme)
            if size > free:
                yield [*row, (style, text[start:end])] if end > start else row
                row, free, start = [], room, end
            free -= size
            end += len(grapheme)
        row.append((style, text[start:]))
    yield row


def _words(line: Line) -> Iterator[tuple[Line, Line]]:
    """Each word, which may have several styles, with the spaces before it."""
    gap: Line = []
    word: Line = []
    for style, text in line:
        for spaces, wide, other in re.findall(r"( +)|([ぁ-ヿ一-鿿])|([^ ぁ-ヿ一-鿿]+)", text):
            if word and not other:
                yield gap, word
                gap, word = [], []
            (gap if spaces else word).append((style, spaces or wide or other))
    if word:
        yield gap, word
