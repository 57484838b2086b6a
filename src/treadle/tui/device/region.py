"""The live region as a prompt_toolkit layout: rows, the text being typed, and more rows."""

import re
from collections.abc import Callable, Hashable

from msgspec import Struct
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import BufferControl, HSplit, Layout, UIContent, UIControl, Window
from prompt_toolkit.layout.processors import TabsProcessor
from prompt_toolkit.lexers import Lexer

from treadle.tui.device.paint import Painter
from treadle.tui.device.wrapping import WordWrap
from treadle.tui.lines import Line, width


class Field(Struct, frozen=True):
    buffer: Buffer
    mark: Line
    """It stands before the text."""
    height: int
    """The most rows that it may take. With none, the buffer takes keys unseen."""
    visible: int | None = None
    """How many characters may be seen. The rest are drawn as dots."""
    accent: str = ""
    """What matches this pattern stands out."""
    placeholder: str = ""

    @property
    def text(self) -> str:
        text = self.buffer.text
        return text[: self.visible] + re.sub(".", "•", text[len(text[: self.visible]) :])


class Frame(Struct, frozen=True):
    """Each row fits the terminal's width."""

    above: list[Line]
    field: Field
    below: list[Line]


class Region(Lexer):
    def __init__(self, paint: Painter) -> None:
        self.paint = paint
        self._field = Field(Buffer(), [], 0)
        processors = [
            TabsProcessor(char1=" ", char2=" "),
            WordWrap(lambda: width(self._field.mark)),
        ]
        self._control = BufferControl(
            lexer=self, input_processors=processors, include_default_input_processors=False
        )
        self._above, self._below = _Rows(), _Rows()
        self._typing = Window(self._control, wrap_lines=True, get_line_prefix=self._margin)
        windows = [self._above.window, self._typing, self._below.window]
        self.layout = Layout(HSplit(windows), self._typing)

    def focus(self, buffer: Buffer) -> None:
        self._control.buffer = buffer

    def show(self, frame: Frame, columns: int, height: int) -> None:
        """The region cannot scroll, so what does not fit `height` is cut, from the top first."""
        self._field = field = frame.field
        wanted = self._control.preferred_height(columns, field.height, True, self._margin)
        self._typing.height = typing = min(wanted or 1, field.height, height)
        below = frame.below[: height - typing]
        above = frame.above[max(0, len(frame.above) + typing + len(below) - height) :]
        for rows, lines in ((self._above, above), (self._below, below)):
            rows.show([self.paint.fragments(line, columns) for line in lines])

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        lines, accent = self._field.text.split("\n"), self._field.accent

        def line(number: int) -> StyleAndTextTuples:
            if not document.text:
                return self.paint.fragments([("faint", self._field.placeholder)])
            text = lines[number] if number < len(lines) else ""
            pieces = re.split(f"({accent})", text) if accent else [text]
            return self.paint.fragments([("accent" * (n % 2), p) for n, p in enumerate(pieces)])

        return line

    def invalidation_hash(self) -> Hashable:
        return self._field.buffer, self._field.visible, self._field.placeholder, self.paint

    def _margin(self, line: int, wraps: int) -> StyleAndTextTuples:
        mark = self._field.mark
        return self.paint.fragments([("", " " * width(mark))] if line or wraps else mark)


class _Rows(UIControl):
    def __init__(self) -> None:
        self.window = Window(self)
        self._rows: list[StyleAndTextTuples] = []

    def show(self, rows: list[StyleAndTextTuples]) -> None:
        self._rows, self.window.height = rows, len(rows)

    def create_content(self, width: int, height: int) -> UIContent:
        return UIContent(self._rows.__getitem__, len(self._rows), show_cursor=False)
