"""From a theme's style words to prompt_toolkit's styles, and from finished lines to its output."""

import io
import os
from collections.abc import Iterable
from functools import cache

from prompt_toolkit.data_structures import Size
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.output import ColorDepth, Output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import DEFAULT_ATTRS, Attrs, Style
from prompt_toolkit.utils import is_dumb_terminal

from treadle.config.themes import THEMES
from treadle.core.text import printable
from treadle.tui.lines import Line, plain, width

_ATTRIBUTES = ("bold", "italic", "underline", "strike")


class Painter:
    def __init__(self, theme: str, depth: ColorDepth) -> None:
        self.depth = depth
        self._colours = THEMES.get(theme, THEMES["dark"])
        self._style = cache(lambda words: " ".join(map(self._word, words.split())))
        self._attrs = cache(self._resolve)

    def fragments(self, line: Line, columns: int = 0) -> StyleAndTextTuples:
        """For the live region, where a background is filled with spaces."""
        if columns and line and not line[-1][1] and self.depth != ColorDepth.DEPTH_1_BIT:
            line = [*line, (line[-1][0], " " * (columns - 1 - width(line)))]
        return [(self._style(style), text) for style, text in line]

    def write(self, output: Output, line: Line, columns: int = 0) -> None:
        """With no `columns`, backgrounds end where the text does."""
        current = DEFAULT_ATTRS
        for style, text in line:
            if (attrs := self._attrs(style)) != current:
                output.set_attributes(current := attrs, self.depth)
            output.write(text if text.isprintable() else printable(text).replace("\n", " "))
        fills = columns and current.bgcolor and not line[-1][1]
        # At the very end of a row, terminals would erase its last character.
        if fills and (not (used := width(line)) or used % columns):
            output.erase_end_of_line()
        if current != DEFAULT_ATTRS:
            output.reset_attributes()

    def text(self, lines: Iterable[Line]) -> str:
        """For a pager, or a terminal that the UI does not hold."""
        if is_dumb_terminal():
            return "".join(f"{printable(plain(line))}\n" for line in lines)
        output = Vt100_Output(text := io.StringIO(), lambda: Size(0, 0))
        for line in lines:
            self.write(output, line)
            output.write("\n")
        output.flush()
        return text.getvalue()

    def _resolve(self, words: str) -> Attrs:
        return Style([]).get_attrs_for_style_str(self._style(words))

    def _word(self, word: str) -> str:
        if word in _ATTRIBUTES:
            return word
        name, _, percent = word.removeprefix("on_").partition(":")
        colour = self._gradient(int(percent)) if percent else getattr(self._colours, name)
        if self.depth != ColorDepth.DEPTH_24_BIT:
            colour = self._colours.coarse.get(name, colour)
        return f"{'bg' if word.startswith('on_') else 'fg'}:#{colour:06x}"

    def _gradient(self, percent: int) -> int:
        half, share = (0, percent / 50) if percent < 50 else (1, percent / 50 - 1)
        start, end = (stop.to_bytes(3) for stop in self._colours.gradient[half : half + 2])
        return int.from_bytes(round(a + (b - a) * share) for a, b in zip(start, end, strict=True))


def colour_depth(output: Output) -> ColorDepth:
    exact = os.environ.get("COLORTERM") in ("truecolor", "24bit")
    usual = ColorDepth.DEPTH_24_BIT if exact else output.get_default_color_depth()
    return ColorDepth.from_env() or usual
