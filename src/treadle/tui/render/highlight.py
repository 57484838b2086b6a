"""Highlighting code a line at a time, so that a block costs no more than its length.

Pygments cannot resume, so a line inside a string or comment is lexed behind the one that opened it.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from treadle.tui.lines import Line

if TYPE_CHECKING:
    from pygments.lexer import Lexer
    from pygments.token import _TokenType

LONGEST_LINE = 1000
_CLOSER = "*/\n"  # Many lexers know a comment only when they see its end.
_STYLES = {
    "Comment.Preproc": "keyword",
    "Comment": "muted italic",
    "Keyword.Type": "type",
    "Keyword.Constant": "number",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Function": "function",
    "Name.Tag": "function",
    "Name.Attribute": "function",
    "Name.Decorator": "warning",
    "Name.Class": "type",
    "Name.Builtin": "type",
    "Name.Exception": "type",
    "Generic.Inserted": "success",
    "Generic.Deleted": "error",
    "Generic.Heading": "bold",
    "Generic.Subheading": "accent",
    "Generic.Prompt": "muted",
}


class Highlighter:
    def __init__(self, language: str) -> None:
        """`language` is a name or a file ending. An unknown one is left plain."""
        self._lexer = _lexer(language.lower()) if language else None
        self._opener = ""

    def line(self, text: str) -> Line:
        if self._lexer is None or len(text) > LONGEST_LINE:
            return [("", text)]
        source = f"{self._opener}{text}\n"
        start, end = len(self._opener), len(source) - 1
        spans: Line = []
        position = 0  # Some lexers' own positions are off.
        for _, kind, value in self._lexer.get_tokens_unprocessed(source + _CLOSER):
            if piece := source[max(position, start) : min(position + len(value), end)]:
                spans.append((_style(kind), piece))
            position += len(value)
            if position > end:
                goes_on = str(kind).startswith(("Token.Literal.String", "Token.Comment.Multi"))
                self._opener = (self._opener or source) if goes_on else ""
                return spans
        return [("", text)]


@cache
def _lexer(language: str) -> Lexer | None:
    from pygments.lexers import find_lexer_class, get_all_lexers

    known = list(get_all_lexers(plugins=False))
    named = (name for name, aliases, _, _ in known if language in aliases)
    by_ending = (name for name, _, patterns, _ in known if f"*.{language}" in patterns)
    name = next(named, None) or next(by_ending, None)
    found = find_lexer_class(name) if name else None
    return found() if found else None


@cache
def _style(kind: _TokenType) -> str:
    name = str(kind).removeprefix("Token.")
    return next((style for prefix, style in _STYLES.items() if name.startswith(prefix)), "")
